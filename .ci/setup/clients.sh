# uv installs Google's ADK in seconds, where pip takes most of a minute.
python_env uv uv==0.14.1

# client_env NAME PYTHON ARGUMENT...: installs the Python client and more into $CI_TOOLS/NAME.
client_env() {
  local prefix="$CI_TOOLS/$1" python="$2"
  shift 2
  "$CI_TOOLS/uv/bin/uv" venv --quiet --allow-existing --python "$python" "$prefix"
  "$CI_TOOLS/uv/bin/uv" pip install --quiet --python "$prefix" \
    --reinstall-package a2a-rollcall-client ./clients/python "$@"
}

in_background client_env clients python3 --requirement examples/python/requirements.txt \
  langchain==1.7.2 ruff==0.17.8 mypy==2.5.0 types-protobuf==7.37.0.20261227
CLIENTS_ENV="$CI_TOOLS/clients"
export TEST_CLIENTS_PYTHON="$CLIENTS_ENV/bin/python"
# uv compiles no bytecode, so without a cache every test process would compile its imports again.
unset PYTHONDONTWRITEBYTECODE
