debian xz-utils faketime iproute2

python_env schemathesis schemathesis==4.32.5
export SCHEMATHESIS="$CI_TOOLS/schemathesis/bin/schemathesis"
