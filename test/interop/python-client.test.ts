import { defineClientScenarios } from '../support/client-scenarios.js';
import { PYTHON } from '../support/clients-python.js';

defineClientScenarios(PYTHON, 'test/support/drivers/driver.py');
