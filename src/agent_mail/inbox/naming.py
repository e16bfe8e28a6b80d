"""The old name of `identity`, until its last importer has followed."""

from agent_mail.inbox.identity import hold, identify, let_go, rival, where

__all__ = ["hold", "identify", "let_go", "rival", "where"]
