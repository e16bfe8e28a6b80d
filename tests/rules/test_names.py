"""Names go where people expect."""

import itertools

import pytest
from library import codes, send, sql
from rules.test_turns import Conversation
from support import column, rule

from agent_mail.inbox.brief import join as join_at

MAIN, API, OTHER, HOME = "/src/web", "/src/api", "/src/spike", "/home/me"
TEAM = [("web:lead", "human:owner"), ("web:api", "web:lead")]
_keys = itertools.count()


def join(mail, folder, agent, coordinator=None):
    """At a person's terminal."""
    repository = HOME if folder == HOME else MAIN
    mail.call(join_at, agent=agent, coordinator=coordinator, repository=repository, worktree=folder)


def start(mail, folder, repository=MAIN, **more):
    key = next(_keys)
    talk = Conversation(mail, f"c{key}", None, repository=repository, worktree=folder, may_name=True, **more)
    talk("start", process=f"elsewhere/{key}/1")
    return talk


def names_after_a_start(mail, *folders, **more):
    talks = [start(mail, folder, **more) for folder in folders]
    found = [talk.name for talk in talks]
    for talk in talks:
        talk("end")
    return found


@rule("team 6")
@pytest.mark.parametrize("folder", [MAIN, API, OTHER, HOME])
@pytest.mark.parametrize("joins", [TEAM, TEAM[::-1]])
@pytest.mark.parametrize("starts", [[MAIN, API, OTHER], [OTHER, API, MAIN]])
def test_a_team_is_joined_from_any_folder_in_any_order_and_again_after_a_reboot(mail, folder, joins, starts):
    right = {MAIN: "web:lead", API: "web:api", OTHER: "web:spike"}
    for _ in range(2):
        for agent, coordinator in joins:
            join(mail, folder, agent, coordinator)
        for order in (starts, starts[::-1]):
            assert names_after_a_start(mail, *order, only_if_used=True) == [right[each] for each in order]


@rule("team 6")
@pytest.mark.parametrize("folder", [MAIN, API, HOME])
def test_a_worker_that_is_enrolled_later_takes_nobodys_folder(mail, folder):
    for agent, coordinator in TEAM:
        join(mail, MAIN, agent, coordinator)
    assert names_after_a_start(mail, MAIN, MAIN, API) == ["web:lead", "web:main", "web:api"]
    join(mail, folder, "web:db", "web:lead")
    assert names_after_a_start(mail, MAIN, API, "/src/web-db") == ["web:lead", "web:api", "web:db"]


@rule("team 6")
@pytest.mark.parametrize("folder", [MAIN, "/src/web-api", HOME])
def test_a_team_replaces_the_names_that_a_first_try_was_given(mail, folder):
    assert names_after_a_start(mail, MAIN, "/src/web-api", OTHER) == ["web:main", "web:web-api", "web:spike"]
    for agent, coordinator in TEAM:
        join(mail, folder, agent, coordinator)
    for _ in range(2):
        assert names_after_a_start(mail, MAIN, "/src/web-api", OTHER) == ["web:lead", "web:api", "web:spike"]


@rule("team 7")
@pytest.mark.parametrize("given", [{MAIN: "web:api", API: "web:api-2"}, {MAIN: "web:main", API: "web:api"}])
def test_a_team_that_the_last_release_misplaced_is_not_moved(mail, given):
    for agent, coordinator in TEAM:
        join(mail, HOME, agent, coordinator)
    for folder, name in given.items():
        sql(mail, "INSERT INTO worktrees VALUES (?, ?, ?)", folder, MAIN, name)
        talk = Conversation(mail, name, name, repository=MAIN, worktree=folder)
        talk("start", process=f"elsewhere/{name}/1"), talk("end")
    sql(mail, "UPDATE conversations SET made = 1 WHERE agent IN ('web:main', 'web:api-2')")
    assert names_after_a_start(mail, *given) == list(given.values())


@rule("team 6")
def test_one_join_still_names_the_folder_that_it_is_run_in(mail):
    join(mail, OTHER, "web:lead", "human:owner"), join(mail, "/src/b", "web:db", "web:lead")
    assert names_after_a_start(mail, MAIN, API, "/src/b", OTHER) == ["web:main", "web:api", "web:db", "web:lead"]
    join(mail, API, "web:backend", "web:lead")
    assert names_after_a_start(mail, API) == ["web:backend"]


@rule("team 6")
def test_agents_that_share_a_folder_are_joined_and_started_one_by_one(mail):
    talks = []
    for agent, coordinator in TEAM:
        join(mail, MAIN, agent, coordinator)
        talks.append(start(mail, MAIN))
    assert [talk.name for talk in talks] == ["web:lead", "web:api"]
    for talk in talks:
        talk("end")
    assert names_after_a_start(mail, MAIN, MAIN) == ["web:lead", "web:api"]


@rule("team 6")
def test_a_lead_that_gets_its_mail_without_hooks_keeps_its_name(mail):
    for agent, coordinator in TEAM:
        join(mail, HOME, agent, coordinator)
    mail.watch("web:lead", 0)
    assert names_after_a_start(mail, MAIN) == ["web:main"]


@rule("team 7")
@pytest.mark.parametrize(
    ("repositories", "projects"),
    [
        (["/acme/app", "/other/app", "/x/other/app"], ["app", "other-app", "app-ed0b81"]),
        (["/src/商店", "/src/博客"], ["project-f9f738", "project-cbb51f"]),
        (["/src/app", "server:/srv/app"], ["app", "app"]),
    ],
)
def test_each_repository_has_a_project_that_stays_the_same(mail, repositories, projects):
    found = [names_after_a_start(mail, each, repository=each)[0].partition(":")[0] for each in repositories]
    assert found == projects
    for repository, project in zip(repositories[::-1], projects[::-1], strict=True):
        assert names_after_a_start(mail, f"{repository}/ui", repository=repository)[0].startswith(f"{project}:ui")


@rule("team 7")
@pytest.mark.parametrize(
    "given",
    [{"/acme/app": "app:main", "/other/app": "app:main-2"}, {"/商店": "project:main", "/博客": "project:main-2"}],
)
def test_names_that_the_last_release_gave_stay(mail, given):
    for repository, name in given.items():
        mail.status()
        sql(mail, "INSERT INTO worktrees VALUES (?, ?, ?)", repository, repository, name)
    for repository, name in given.items():
        assert names_after_a_start(mail, repository, repository=repository) == [name]
        assert start(mail, f"{repository}/ui", repository).name.startswith(f"{name.partition(':')[0]}:ui")


@rule("mail 7")
def test_a_known_name_in_a_project_that_nobody_is_in_draws_a_notice(mail):
    mail.join("web:reviewer"), mail.join("ops:lead")
    for sender in ("web:lead", "human:owner"):
        assert column(send(mail, sender, "webapp:reviewer")["notices"], "did_you_mean") == ["web:reviewer"]
    for sender, to in [("web:lead", "ops:reviewer"), ("web:lead", "human:reviewer"), ("blog:lead", "blog:reviewer")]:
        assert codes(send(mail, sender, to)) == []
