"""Hooks, `setup`, and one adapter for each harness. Nothing else compares a harness's name."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.harness.adapters.adapter import Adapter


def load(name: str) -> Adapter:
    found: Adapter = __import__(f"agent_mail.harness.adapters.{name}", fromlist=["ADAPTER"]).ADAPTER
    return found
