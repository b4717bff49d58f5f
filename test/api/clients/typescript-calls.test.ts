import { defineCallScenarios } from '../../support/call-scenarios.js';

defineCallScenarios(process.execPath, 'test/support/drivers/driver.js', { hasHttp2: true });
