export const styles = new CSSStyleSheet();
styles.replaceSync(`
  :host {
    --_default-accent: var(--_accent-for-background, var(--_accent-for-text, light-dark(#4347d9, #a3a8ff)));
    --_accent: var(--baton-accent, var(--_accent-for-on-accent, var(--_default-accent)));
    --_on-accent: var(--baton-on-accent, var(--_against-accent, var(--_background)));
    --_background: var(--baton-background, var(--_against-text, light-dark(#fff, #17181e)));
    --_text: var(--baton-text, var(--_against-background, light-dark(#1b1d26, #ecedf2)));
    --_accent-text: color-mix(in lab, var(--_accent) 40%, var(--_text));
    --_radius: var(--baton-radius, 16px);
    --_muted: color-mix(in srgb, var(--_text) 68%, var(--_background));
    --_line: color-mix(in srgb, var(--_text) 15%, var(--_background));
    --_tint: color-mix(in srgb, var(--_text) 7%, var(--_background));
    display: flex; flex-direction: column; box-sizing: border-box; overflow: hidden;
    width: 100%; max-width: 420px; height: 560px; max-height: 100dvh;
    border: 1px solid var(--_line); border-radius: var(--_radius);
    color-scheme: light dark; background: var(--_background); color: var(--_text);
    font: 15px/1.45 system-ui, sans-serif; text-align: start;
  }
  /* A colour that the page leaves out is chosen against those that it sets. Each of these is unset without its source.
     The product with infinity picks one end of the clamp, by whether the source is light or dark. */
  @supports (color: lch(from red calc(l + 1) c h)) {
    :host {
      --_against-accent: lch(from var(--baton-accent) clamp(0, (49.44 - l) * infinity, 100) 0 0);
      --_against-background: lch(from var(--baton-background) clamp(5, (49.44 - l) * infinity, 98) 0 0);
      --_against-text: lch(from var(--baton-text) clamp(8, (49.44 - l) * infinity, 100) 0 0);
      --_accent-for-background: lch(from var(--baton-background) clamp(34, (49.44 - l) * infinity, 76) 50 290);
      --_accent-for-text: lch(from var(--baton-text) clamp(34, (l - 49.44) * infinity, 76) 50 290);
      --_accent-for-on-accent: lch(from var(--baton-on-accent) clamp(34, (49.44 - l) * infinity, 76) 50 290);
    }
  }
  :host([hidden]), [hidden] { display: none !important; }
  * { box-sizing: border-box; min-width: 0; margin: 0; }
  :focus-visible { outline: 2px solid var(--_accent-text); outline-offset: 2px; }

  header { display: flex; align-items: center; gap: 10px; padding: 12px 16px; border-bottom: 1px solid var(--_line); }
  .avatar {
    flex: none; display: grid; place-items: center; width: 36px; height: 36px; border-radius: 50%;
    background: var(--_accent); color: var(--_on-accent); font-weight: 600;
  }
  .title { font-weight: 600; line-height: 1.25; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
  .status, .name, .note, .delivery { color: var(--_muted); font-size: 12.5px; }

  .scroller { flex: 1; overflow-y: auto; padding: 4px 16px 16px; outline-offset: -2px; scrollbar-width: thin; }
  .message { position: relative; display: flex; flex-direction: column; align-items: start; gap: 3px; margin-top: 10px; }
  .name { padding-inline: 4px; overflow-wrap: anywhere; }
  .text {
    max-width: 86%; padding: 8px 13px; border: 1px solid transparent; border-radius: var(--_radius);
    background: var(--_tint); white-space: pre-wrap; overflow-wrap: anywhere;
  }
  .message:not(.user) .text { border-start-start-radius: calc(var(--_radius) / 4); }
  .human .text { background: color-mix(in srgb, var(--_accent) 15%, var(--_background)); }
  .user { align-items: end; }
  .user .text { border-end-end-radius: calc(var(--_radius) / 4); background: var(--_accent); color: var(--_on-accent); }
  .user .name, .continued .name { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
  .continued { margin-top: 4px; }
  .pending .text { opacity: 0.85; }
  .delivery:empty { display: none; }
  .draft .text:empty::after { content: "\\2022  \\2022  \\2022"; color: var(--_muted); }
  .rich { white-space: normal; }
  .rich :is(p, li, pre, th, td) { white-space: pre-wrap; }
  .rich > * + *, .rich :is(blockquote, li) > * + :is(p, ul, ol, pre) { margin-top: 8px; }
  .rich :is(ul, ol) { padding-inline-start: 24px; }
  .rich .heading { font-weight: 650; }
  .rich a { color: var(--_accent-text); }
  .rich code { padding: 1px 4px; border-radius: 4px; background: var(--_background); font: 13.5px ui-monospace, monospace; }
  .rich pre { padding: 8px; border-radius: 8px; background: var(--_background); font: 13.5px/1.45 ui-monospace, monospace; }
  .rich blockquote { padding-inline-start: 10px; border-inline-start: 3px solid var(--_line); }
  .rich hr { border: 0; border-top: 1px solid var(--_line); }
  .rich .table { overflow-x: auto; }
  .rich table { border-collapse: collapse; font-size: 14px; }
  .rich :is(th, td) { padding: 4px 8px; border-bottom: 1px solid var(--_line); text-align: start; overflow-wrap: normal; }
  .interrupted .text::after { content: " \\2026"; color: var(--_muted); }
  .note { display: flex; align-items: center; gap: 10px; margin-top: 14px; text-align: center; overflow-wrap: anywhere; }
  .note::before, .note::after { content: ""; flex: 1 0 12px; border-top: 1px solid var(--_line); }

  .actions { display: flex; flex-wrap: wrap; gap: 8px; margin-top: 10px; }
  .actions:empty { display: none; }
  .actions form { display: flex; align-items: end; gap: 8px; width: 100%; }
  .actions label { flex: 1; display: grid; gap: 3px; color: var(--_muted); font-size: 12.5px; }
  button, input, select, textarea {
    min-height: 40px; padding: 8px 13px; border: 1px solid var(--_line); border-radius: calc(var(--_radius) * 0.75);
    background: var(--_background); color: var(--_text); font: inherit;
  }
  input, select, textarea { width: 100%; font-size: 16px; line-height: 22px; outline-offset: -1px !important; }
  ::placeholder { color: var(--_muted); }
  :placeholder-shown { text-overflow: ellipsis; }
  button { border-color: color-mix(in lab, var(--_accent) 70%, var(--_text)); color: var(--_accent-text); font-weight: 500; cursor: pointer; overflow-wrap: anywhere; }
  button:hover { background: var(--_tint); }
  button:disabled { opacity: 0.6; cursor: default; }
  form button { flex: none; }

  .alert { padding: 8px 16px; background: light-dark(#fdeeec, #3a1e1d); color: light-dark(#a1241a, #ffb9b1); font-size: 13.5px; }
  .alert.gentle { background: var(--_tint); color: var(--_text); }
  .alert:empty { padding: 0; }
  .composer { display: flex; align-items: end; gap: 8px; padding: 12px; border-top: 1px solid var(--_line); }
  .next-step { display: grid; padding: 12px; border-top: 1px solid var(--_line); }
  .reveal { padding-inline: 9px; border-color: transparent; font-size: 13.5px; text-decoration: underline; }
  textarea { max-height: 128px; resize: none; field-sizing: content; }
  .send { display: grid; place-items: center; width: 40px; padding: 0; }
  .send, .send:hover { background: var(--_accent); color: var(--_on-accent); }
  .send::before {
    content: ""; width: 17px; height: 17px; background: currentColor; forced-color-adjust: none;
    clip-path: polygon(5% 4%, 100% 50%, 5% 96%, 18% 56%, 58% 50%, 18% 44%);
  }
  @media (prefers-reduced-motion: no-preference) {
    .draft .text:empty::after, .interrupted .text::after { animation: pulse 0.7s infinite alternate; }
    @keyframes pulse { to { opacity: 0.3; } }
  }
`);
