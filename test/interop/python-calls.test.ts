import { defineCallScenarios } from '../support/call-scenarios.js';
import { PYTHON } from '../support/clients-python.js';

defineCallScenarios(PYTHON, 'test/support/drivers/driver.py');
