import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const binary = process.env.BATON_BIN ?? fileURLToPath(new URL("../../target/debug/baton", import.meta.url));

/** A folder that is removed when the tests end. */
function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "baton-web-"));
  // Under root, Postgres runs as another user, who must be able to enter.
  chmodSync(folder, 0o755);
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/**
 * Writes a project and returns its folder. Name the project in its `baton.toml`.
 * @param {Record<string, string>} files Each file's text, by its path in the project.
 */
export function writeProject(files) {
  const folder = temporaryFolder();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return folder;
}

/**
 * Runs `baton dev` on a free port, with a database of its own.
 * @param {string[]} projectDirs
 */
export async function startBaton(projectDirs) {
  const key = `test-${randomUUID()}`;
  const settings = { BATON_DATA_DIR: temporaryFolder(), BATON_LISTEN: "127.0.0.1:0", BATON_API_KEY: key };
  const server = spawn(binary, ["dev", ...projectDirs], {
    env: { BATON_EMBEDDINGS: "off", ...process.env, DATABASE_URL: "", ...settings },
  });
  let output = "";
  const url = await new Promise((resolve, reject) => {
    server.stderr.on("data", (chunk) => (output += chunk));
    server.stdout.on("data", (chunk) => {
      output += chunk;
      const address = output.match(/listening on (http:\/\/[\d.]+:\d+)\D/);
      if (address) resolve(address[1]);
    });
    server.on("error", reject);
    server.on("exit", () => reject(new Error(`baton dev stopped:\n${output}`)));
  });

  return {
    url,
    key,
    /** What the server has printed so far. */
    output: () => output,
    /** Returns the reply's JSON. A failure throws an error that has the `status`. */
    async api(method, path, body, bearer = key) {
      const response = await fetch(url + path, {
        method,
        headers: { Authorization: `Bearer ${bearer}`, "Content-Type": "application/json" },
        body: body && JSON.stringify(body),
      });
      const text = await response.text();
      if (response.ok) return text ? JSON.parse(text) : undefined;
      throw Object.assign(new Error(`${method} ${path}: ${response.status} ${text}`), { status: response.status });
    },
    /** Runs `baton tenant` on the server's database, and returns what it prints. */
    async tenant(...words) {
      const DATABASE_URL = readFileSync(join(settings.BATON_DATA_DIR, "database-url"), "utf8").trim();
      const BATON_MASTER_KEY = readFileSync(join(settings.BATON_DATA_DIR, "master-key"), "utf8").trim();
      const env = { ...process.env, DATABASE_URL, BATON_MASTER_KEY };
      return (await promisify(execFile)(binary, ["tenant", ...words], { env })).stdout;
    },
    async stop() {
      if (server.kill()) await once(server, "exit");
    },
  };
}

export function launchBrowser() {
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args: ["--no-sandbox"] });
}
