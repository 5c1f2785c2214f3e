// Starts `alisp lsp` for ALisp files. All else is the server's work.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("alisp").get("command");
  client = new LanguageClient("alisp", "ALisp", { command, args: ["lsp"] }, { documentSelector: [{ language: "alisp" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
