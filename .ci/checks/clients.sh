python_sources=(clients/python/src examples/python test/support/drivers bench/support)
settings=clients/python/pyproject.toml
"$CLIENTS_ENV/bin/ruff" check --no-cache --config "$settings" "${python_sources[@]}"
"$CLIENTS_ENV/bin/ruff" format --no-cache --check --config "$settings" "${python_sources[@]}"
"$CLIENTS_ENV/bin/mypy" --cache-dir .cache/mypy --config-file "$settings" "${python_sources[@]}"

# The TypeScript client installs and loads alone, without the server or the A2A SDK.
project="$(mktemp -d)"
trap 'rm -rf "$project"' EXIT
npm pack --silent --pack-destination "$project" ./clients/typescript
cd "$project"
npm init --yes >/dev/null
npm install --no-audit --no-fund --loglevel=error ./*.tgz
node --input-type=module --eval "import { announce, find } from 'a2a-rollcall-client'"
[[ ! -e node_modules/@nestjs && ! -e node_modules/@a2a-js ]]
