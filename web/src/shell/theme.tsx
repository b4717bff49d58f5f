import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Icon } from '../ui/icon.js';

const STORAGE_KEY = 'rollcall.theme';
const THEMES = ['system', 'light', 'dark'];

const rootDataset = document.documentElement.dataset;
rootDataset.theme = localStorage.getItem(STORAGE_KEY) ?? 'system';

export function ThemeButton(): VNode {
  const [theme, setTheme] = useState(rootDataset.theme ?? '');
  const cycleTheme = (): void => {
    rootDataset.theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length] as string;
    localStorage.setItem(STORAGE_KEY, rootDataset.theme);
    setTheme(rootDataset.theme);
  };
  return (
    <button onClick={cycleTheme}>
      <Icon name="theme" />
      <span class="label">Theme: {theme}</span>
    </button>
  );
}
