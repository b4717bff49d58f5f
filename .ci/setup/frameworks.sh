# The frameworks that cannot share the environment of clients.sh, which defines client_env.
in_background client_env strands python3 --requirement examples/python/requirements-strands.txt
export TEST_STRANDS_PYTHON="$CI_TOOLS/strands/bin/python"

langgraph_example=examples/python/langgraph_agent
in_background client_env langgraph "python$(<"$langgraph_example/.python-version")" \
  --requirement "$langgraph_example/requirements.txt"
export TEST_LANGGRAPH="$CI_TOOLS/langgraph/bin/langgraph"
