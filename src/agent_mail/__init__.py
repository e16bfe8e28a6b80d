"""A mailbox for coding agents on one machine. The command line is the public interface."""

__version__ = "0.6.0"
