// Starts `baton lsp` for ABL files.
const { window, workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

/** @param {import("vscode").ExtensionContext} context */
exports.activate = async (context) => {
  const command = workspace.getConfiguration("baton").get("path", "baton");
  // A change to any of a project's files can alter what is reported in the others.
  const watcher = workspace.createFileSystemWatcher("**/{*.abl,baton.toml,locales/**/*.json,lookups/*}");
  context.subscriptions.push(watcher);
  client = new LanguageClient(
    "baton",
    "Baton",
    { command, args: ["lsp"] },
    { documentSelector: [{ language: "abl" }], synchronize: { fileEvents: watcher } },
  );
  try {
    await client.start();
  } catch {
    window.showErrorMessage(`Cannot run "${command} lsp". Put baton on your PATH, or set baton.path.`);
  }
};

exports.deactivate = () => (client?.isRunning() ? client.stop() : undefined);
