"""Coding agents: the hooks that Claude Code and Codex run, and putting them in the hosts' configuration."""
