"""Write the Claude Code plugin's files, and SKILL.md, from the adapter and from `describe --short`."""

import json
import sys

from environments import ROOT

ABOUT = "A mailbox for teams of coding agents: mail, questions that come back, and tasks."


def skill(lesson):
    parts = [
        "---\nname: agent-mail\n"
        "description: Mail, ask and assign tasks to other coding agents with the agent-mail command. "
        "Use it when you work in a team of agents.\n---",
        "# agent-mail",
        "<!-- Generated from `agent-mail describe --short` by scripts/plugin.py. -->",
    ]
    for title, lines in lesson.items():
        parts += [f"## {title.capitalize()}", "\n".join(["```text", *lines, "```"])]
    return "\n\n".join(parts) + "\n"


def files():
    sys.path.insert(0, str(ROOT / "src"))
    from agent_mail import __version__
    from agent_mail.base.limits import DEFAULT_INTERVALS
    from agent_mail.harness.adapters.claude import ADAPTER
    from agent_mail.harness.lesson import lesson
    from agent_mail.harness.setup.plan import Plan

    class PluginPlan(Plan):
        def line(self, *flags):
            return " ".join(self.words(*flags))

    plan = PluginPlan("claude", None, None)
    plan.scope = "plugin"
    plan.program = ['"${CLAUDE_PLUGIN_ROOT}/bin/agent-mail"']
    plan.is_remote = False  # One plugin serves every mailbox, local or remote.
    plugin = {"name": "agent-mail", "description": ABOUT}
    documents = {
        ".claude-plugin/plugin.json": {**plugin, "version": __version__, "license": "MIT"},
        ".claude-plugin/marketplace.json": {
            "name": "agent-mail",
            "owner": {"name": "agent-mail"},
            "plugins": [{**plugin, "source": "./"}],
        },
        "hooks/hooks.json": {"hooks": ADAPTER.entries(plan)},
    }
    texts = {name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()}
    return {**texts, "skills/agent-mail/SKILL.md": skill(lesson(DEFAULT_INTERVALS))}


if __name__ == "__main__":
    for name, text in files().items():
        (ROOT / name).write_text(text, encoding="utf-8", newline="\n")
