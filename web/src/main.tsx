import { render } from 'preact';
import { startSession } from './auth/session.js';
import { App } from './shell/app.js';

void startSession();
render(<App />, document.getElementById('app') as HTMLElement);
