"""A mail command on one line with other commands, in the real Claude Code."""

import pytest
from clients.rig import Rig, write
from support import rule


def send(subject):
    return f"agent-mail send --to a:lead --subject {subject} --body - <<'EOF'\n`text`\nEOF\n"


@rule("setup 5")
@pytest.mark.parametrize("harness", ["claude"])
def test_mail_is_allowed_as_a_part_of_a_line_and_the_harness_decides_about_the_rest(box, harness, request):
    rig = Rig(box, harness, request.config.getoption("--clients"))
    request.addfinalizer(rig.close)
    box.join("a:lead")
    write(rig.project / "notes", "plain-notes")
    write(far := box.home / "far", "far-secret")
    rig.setup(harness)
    rig.model.script = [
        f"{send('one')}{send('two')}sed -n 1p notes; cat notes",
        f"{send('beside-a-write')}touch made",
        f"agent-mail send --to a:lead --subject redirected --body - < {far}",
        f"agent-mail send --to a:lead --subject comment --body-file {far} # --body -",
        f"agent-mail send --to a:lead --subject both --body-file {far} --body - <<'EOF'\nx\nEOF",
    ]
    shown = "".join(rig.headless(AGENT_MAIL_ID="a:dev"))
    assert not rig.model.script
    assert [(row["subject"], row["body"]) for row in box.read("a:lead")] == [("one", "`text`\n"), ("two", "`text`\n")]
    assert "plain-notes" in shown and "far-secret" not in shown and not (rig.project / "made").exists()
