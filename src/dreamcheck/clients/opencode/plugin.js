// Written by `dreamcheck install opencode`. It registers the MCP server, and passes events to `dreamcheck hook`
// in the form in which Claude Code sends them.
import { execFile } from "node:child_process"

const COMMAND = []
const TOOLS = { bash: "Bash", read: "Read", edit: "Edit", write: "Write", apply_patch: "apply_patch" }

export const Dreamcheck = async ({ directory }) => {
  const briefings = new Map() // By session, the answer at its start. It joins each request's system prompt.

  // Whatever goes wrong, the answer is empty and the session goes on.
  const hook = (event, session, fields = {}) =>
    new Promise((resolve) => {
      const args = [...COMMAND.slice(1), "hook", "--client", "opencode"]
      const child = execFile(COMMAND[0], args, { timeout: 10_000, windowsHide: true }, (_, output) => resolve(output))
      const payload = { hook_event_name: event, session_id: session, cwd: directory, ...fields }
      child.stdin.on("error", () => {}).end(JSON.stringify(payload))
    })
      .then((output) => JSON.parse(output).hookSpecificOutput ?? {})
      .catch(() => ({}))

  const call = (tool, args) => ({
    tool_name: TOOLS[tool],
    tool_input: { command: args.command ?? args.patchText, file_path: args.filePath, old_string: args.oldString },
  })

  return {
    async config(config) {
      config.mcp = { dreamcheck: { type: "local", command: [...COMMAND, "mcp"] }, ...config.mcp }
      // OpenCode asks about no tool by default. The last rule that matches wins.
      config.permission ??= {}
      config.permission.dreamcheck_decide_proposals ??= config.permission["*"] === "deny" ? "deny" : "ask"
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      if (!briefings.has(sessionID)) briefings.set(sessionID, await hook("SessionStart", sessionID, { source: "startup" }))
      const prompt = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text)
      const text = prompt.length && (await hook("UserPromptSubmit", sessionID, { prompt: prompt.join("\n") })).additionalContext
      // Parts are ordered by their ids, and a synthetic one is not shown as the user's words.
      if (text) parts.push({ id: `${parts.at(-1).id}z`, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },

    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const text = briefings.get(sessionID)?.additionalContext
      // Some models take only one system message.
      if (text) system.push([system.pop(), text].join("\n\n"))
    },

    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (!TOOLS[tool] || tool === "read") return
      const answer = await hook("PreToolUse", sessionID, call(tool, args))
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason)
    },

    async "tool.execute.after"({ tool, sessionID, args }, result) {
      const hasFailed = tool === "bash" && result.metadata?.exit
      if (!TOOLS[tool] || (tool === "bash" && !hasFailed)) return
      const fields = { ...call(tool, args), error: hasFailed ? result.output : undefined }
      const text = (await hook(hasFailed ? "PostToolUseFailure" : "PostToolUse", sessionID, fields)).additionalContext
      if (text) result.output += `\n\n<hook_context>${text}</hook_context>`
    },

    async event({ event: { type, properties } }) {
      if (type !== "session.compacted") return
      briefings.set(properties.sessionID, await hook("SessionStart", properties.sessionID, { source: "compact" }))
    },

    async dispose() {
      const [session] = briefings.keys()
      if (session) await hook("SessionEnd", session)
    },
  }
}
