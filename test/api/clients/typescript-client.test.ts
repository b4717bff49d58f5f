import { defineClientScenarios } from '../../support/client-scenarios.js';

defineClientScenarios(process.execPath, 'test/support/drivers/driver.js');
