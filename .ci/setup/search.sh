# The model runtime is not a dependency of Rollcall. Tests put it on a server's NODE_PATH.
runtime='@huggingface/transformers@4.4.0'
prefix="$CI_TOOLS/model-runtime"
if [[ "$(cat "$prefix/.installed" 2>/dev/null)" != "$runtime" ]]; then
  rm -rf "$prefix"
  npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund --loglevel=error "$runtime"
  echo "$runtime" >"$prefix/.installed"
fi
export TEST_MODEL_RUNTIME="$prefix/node_modules"

python_env ard-client 'ard-sdk==0.5.0'
