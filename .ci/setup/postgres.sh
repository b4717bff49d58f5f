debian pgbouncer
PATH="$PATH:/usr/sbin"

# The postgres user runs these programs, and cannot read root's home directory.
CI_TOOLS=/var/cache/rollcall-ci conda_forge postgres-18 postgresql=18
export TEST_POSTGRES_18_BIN=/var/cache/rollcall-ci/postgres-18/bin
