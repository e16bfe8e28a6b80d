from support import ago, column, kill, posix_only, result_of, rule

WORKERS = ["web:api", "web:db", "web:tests", "web:ui"]


@rule("inbox 8")
@posix_only
def test_a_lead_and_four_workers_get_through_a_refactor(box):
    box.plant(300, "web:lead", "*", ago(days=2), "standup {}", "x" * 550)
    box.join("web:lead", "human:owner")
    for worker in WORKERS:
        box.join(worker, "web:lead")

    # A hand-off to the project wakes everyone, and its retry stores nothing.
    watches = [box.watch(worker) for worker in WORKERS]
    hand_off = box.send("web:lead", "web:*", "Split the monolith", "--key", "kickoff")
    assert [result_of(watch)["count"] for watch in watches] == [1] * 4
    assert box.send("web:lead", "web:*", "Split the monolith", "--key", "kickoff") == {**hand_off, "duplicate": True}
    assert [column(box.read(worker, "--ack")) for worker in WORKERS] == [["Split the monolith"]] * 4

    # A typo is caught.
    (typo,) = box.send("web:lead", "web:test", "Cover paging")["notices"]
    assert "notices" not in box.send("web:lead", typo["did_you_mean"], "Cover paging")

    # A gate question is read, ignored and escalated.
    gate = box.ask("web:api", "web:lead", subject="Drop v1?")["id"]
    assert column(box.read("web:lead"), "id") == [gate]
    box.join("human:owner")
    owner = box.watch("human:owner")
    box.pass_time(20 * 60)
    assert column(result_of(owner)["messages"], "type") == ["escalation"]
    assert "web:api HALTED 20m on web:lead" in box.run("view").stdout.decode().splitlines()[0]

    # A worker is killed, and the next sender hears of it.
    victim = box.watch("web:db")
    kill(victim)
    victim.communicate()
    assert column(box.send("web:lead", "web:db", "Status?")["notices"], "code") == ["recipient_stale"]

    # A late joiner's first read holds its task.
    box.send("web:lead", "web:docs", "Document v2")
    assert column(box.shell(box.join("web:docs", "web:lead")["next"][0])) == ["Document v2"]

    # The lead, having lost its context, recovers from `brief` and the commands that it prints.
    brief = box.ok("brief", "web:lead")
    assert brief["reports"][0] == {"agent": "web:db", "watch_state": "stale"}
    *looks, watch_line = brief["next"]
    seen = [message for line in looks for message in box.shell(line)]
    assert set(column(seen, "id")) == {gate}
    (knock,) = [message for message in seen if message["type"] == "return"]
    box.shell(knock["obligation"]["to_answer"].replace("TEXT", "yes"))
    (answer,) = box.read("web:api")
    box.shell(answer["obligation"]["if_answered"])
    lead = box.watch("web:lead", program=["/bin/sh", "-c", watch_line])
    box.send("web:api", "web:lead", "v1 is gone")
    assert column(result_of(lead)["messages"]) == ["v1 is gone"]
    assert box.ok("open")["total"] == 0
