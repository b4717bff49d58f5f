/** An interpreter with clients/python and the examples' requirements: see .ci/setup/clients.sh. */
export const PYTHON = process.env.TEST_CLIENTS_PYTHON ?? 'python3';

/** Programs of the environments that .ci/setup/frameworks.sh creates. */
export const STRANDS_PYTHON = process.env.TEST_STRANDS_PYTHON ?? 'python3';
export const LANGGRAPH = process.env.TEST_LANGGRAPH ?? 'langgraph';
