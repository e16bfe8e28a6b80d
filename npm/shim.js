#!/usr/bin/env node
"use strict";
// Runs this platform's binary, or else the bundled .pyz on a Python, and ends the way it ended.
const { spawn, spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { name, version } = require("./package.json");

const windows = process.platform === "win32";
const platformPackage = `${name}-${process.platform}-${process.arch}`;
const found = [];

function binary() {
  try {
    const manifest = require.resolve(`${platformPackage}/package.json`);
    const installed = require(manifest).version;
    if (installed === version) return [path.join(path.dirname(manifest), "bin", windows ? "agent-mail.exe" : "agent-mail")];
    found.push(`${platformPackage}@${installed}`);
  } catch {
    found.push(`no ${platformPackage}`);
  }
}

function python() {
  const probe = "import sqlite3, sys; print(sys.version.split()[0]); sys.exit(sys.version_info < (3, 10))";
  const versioned = [14, 13, 12, 11, 10].map((minor) => `python3.${minor}`);
  for (const candidate of ["python3", "python", "py", ...versioned]) {
    const { status, stdout, error } = spawnSync(candidate, ["-I", "-c", probe], { encoding: "utf8" });
    if (status === 0) return [candidate, path.join(__dirname, "agent-mail.pyz")];
    if (!error) found.push(`${candidate} ${stdout.trim() || "that does not run"}`);
  }
  found.push("no Python 3.10 or newer on PATH");
}

// A link to this file, or the wrapper script that pnpm and Windows use in its place.
function leadsHere(file) {
  if (fs.realpathSync(file) === __filename) return true;
  const status = fs.statSync(file);
  return status.isFile() && status.size < 4096 && fs.readFileSync(file, "utf8").includes("agent-mail/shim.js");
}

// What `next` must start with when `agent-mail` in the caller's shell is not this. Not `npx <name>`,
// which may fetch another version. npm puts its own .bin folders on our PATH, so those do not count.
function printedCommand() {
  const addedByNpm = (folder) => process.env.npm_config_user_agent && /node_modules[\\/]\.bin$/.test(folder);
  const folders = (process.env.PATH || "").split(path.delimiter).filter((folder) => folder && !addedByNpm(folder));
  const onPath = folders.map((folder) => path.join(folder, "agent-mail")).find(fs.existsSync);
  if (onPath && leadsHere(onPath)) return undefined;
  const file = windows ? __filename.replaceAll("\\", "/") : __filename;
  if (/^[\w@%+=:,./-]+$/.test(file)) return `node ${file}`;
  return windows ? `node "${file}"` : `node '${file.replaceAll("'", "'\\''")}'`;
}

function giveUp() {
  const expected = `${platformPackage}@${version}, or Python 3.10 or newer on PATH`;
  const fix = "Install again without --omit=optional, or install Python 3.10 or newer.";
  const error = `agent-mail has nothing to run on. Expected ${expected}; found ${found.join(", ")}. ${fix}`;
  console.error(JSON.stringify({ error, code: "no_runtime", expected, found, fix }, null, 2));
  process.exitCode = 1;
}

function run(command, fallback) {
  if (!command) return fallback();
  const env = { AGENT_MAIL_COMMAND: printedCommand(), ...process.env, AGENT_MAIL_SHIM_PID: String(process.pid) };
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  const forward = (signal) => child.kill(signal);
  const stopForwarding = () => signals.forEach((signal) => process.off(signal, forward));
  signals.forEach((signal) => process.on(signal, forward));
  const child = spawn(command[0], [...command.slice(1), ...process.argv.slice(2)], { stdio: "inherit", env });
  child.on("error", (error) => {
    if (child.pid) return; // Only a signal that could not be sent.
    stopForwarding();
    found.push(`${command[0]} that does not start (${error.code})`);
    fallback();
  });
  child.on("exit", (code, signal) => {
    stopForwarding();
    process.exitCode = signal ? 128 + require("node:os").constants.signals[signal] : code;
    if (signal && signal !== "SIGUSR1") process.kill(process.pid, signal); // USR1 starts Node's debugger.
  });
}

run(binary(), () => run(python(), giveUp));
