// How a user would point each CLI at the scripted server: files in HOME, variables, and a model.
// The user trusts the repository, so the CLIs load all that they can from it.
// `denied` is a tool that this user's own settings forbid.

export const clis = {
  claude: (url) => ({
    model: "sonnet",
    files: {},
    env: { ANTHROPIC_BASE_URL: url, CLAUDE_CODE_OAUTH_TOKEN: "dummy-token", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  }),
  codex: (url, repo) => ({
    model: "gpt-5.5",
    files: {
      ".codex/config.toml": `model_provider = "mock"
analytics.enabled = false
[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
env_key = "CODEX_API_KEY"
[projects."${repo}"]
trust_level = "trusted"
`,
    },
    env: { CODEX_API_KEY: "dummy-key" },
  }),
  gemini: (url, repo) => ({
    model: "gemini-2.5-pro",
    denied: "write_todos",
    files: {
      ".gemini/policies/own.toml": '[[rule]]\ntoolName = "write_todos"\ndecision = "deny"\npriority = 100\n',
      ".gemini/trustedFolders.json": JSON.stringify({ [repo]: "TRUST_FOLDER" }),
      ".gemini/settings.json": JSON.stringify({
        security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: true } },
        privacy: { usageStatisticsEnabled: false },
      }),
    },
    env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "dummy-key" },
  }),
  opencode: (url) => ({
    model: "mock/m",
    denied: "todowrite",
    files: {
      ".config/opencode/opencode.json": JSON.stringify({
        permission: { bash: "ask", read: "allow", todowrite: "deny" },
        provider: {
          mock: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: "dummy-key" },
            models: { m: { cost: { input: 3, output: 15 } } },
          },
        },
      }),
    },
    env: { OPENCODE_DISABLE_MODELS_FETCH: "1", OPENCODE_DISABLE_DEFAULT_PLUGINS: "1" },
  }),
};
