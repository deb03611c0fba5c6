// A repository, a HOME and a scripted model of one test's own.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import fs from "node:fs";
import { networkInterfaces } from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { clis } from "./clis.mjs";
import { serve } from "./model.mjs";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "run this suite with `make test-agents`");

const tools = process.env.CLI_PREFIX || fileURLToPath(new URL("../../.tools", import.meta.url));

// PATH holds the system's tools and the CLI under test, so an agent installed on this machine is never found.
const system = ["/bin", "/usr/bin"].flatMap((dir) => fs.readdirSync(dir).map((name) => [name, path.join(dir, name)]));
const programs = new Map([...system.filter(([name]) => !Object.hasOwn(clis, name)), ["node", process.execPath]]);

/** Codex comes with ripgrep, which opencode's skill tool needs and would download. */
export function ripgrep() {
  const codex = `${tools}/lib/node_modules/@openai/codex`;
  return path.join(codex, fs.readdirSync(codex, { recursive: true }).find((file) => path.basename(file) === "rg"));
}

const scratch = `${tools}/scratch`;

/** `habits` may change the files and variables that `clis` gives the user. */
export async function world(t, cli, script, habits = () => {}) {
  fs.mkdirSync(scratch, { recursive: true });
  const root = fs.mkdtempSync(`${scratch}/${cli}-`);
  const model = await serve(script);
  t.after(() => {
    model.close();
    fs.rmSync(root, { recursive: true, force: true });
  });

  const [repo, home, bin] = ["repo", "home", "bin"].map((name) => path.join(root, name));
  for (const dir of [repo, home, bin]) fs.mkdirSync(dir);
  for (const [name, program] of programs) fs.symlinkSync(program, path.join(bin, name));
  fs.symlinkSync(`${tools}/bin/${cli}`, path.join(bin, cli));

  const setup = clis[cli](model.url, repo);
  habits({ ...setup, home, repo });
  write(home, { ...setup.files, ".gitconfig": "[user]\nname = test\nemail = test@example.invalid\n" });
  const env = { PATH: bin, HOME: home, ...setup.env };
  const git = (...args) => execFileSync("git", args, { cwd: repo, env, encoding: "utf8" });
  git("init", "-q", "-b", "main");

  const fanout = (...args) =>
    new Promise((done) =>
      execFile(process.env.FANOUT, args, { cwd: repo, env, timeout: 150_000 }, (error, stdout, stderr) =>
        done({ code: error ? error.code : 0, stdout, output: stdout + stderr }),
      ),
    );
  return {
    repo,
    home,
    git,
    requests: model.requests,
    /** The plan's table for the agent named `it`. */
    agent: `[agents.it]\nkind = "${cli}"\nmodel = "${setup.model}"\n`,
    model: setup.model,
    denied: setup.denied,
    commit(files) {
      write(repo, files);
      git("add", "-A");
      git("commit", "-qm", "files");
    },
    /** Runs fanout, and returns what it printed if it exits with `code`. */
    async expect(code, ...args) {
      const ran = await fanout(...args);
      assert.equal(ran.code, code, ran.output);
      return ran.output;
    },
    status: async () => JSON.parse((await fanout("status", "--json")).stdout),
  };
}

function write(dir, files) {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
    if (text.linkTo) fs.symlinkSync(text.linkTo, path.join(dir, name));
    else fs.writeFileSync(path.join(dir, name), text);
  }
}
