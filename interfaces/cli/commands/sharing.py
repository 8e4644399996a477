"""``libctx promote`` and ``libctx team``: sharing records, and managing teams and proposals."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from library_of_context.interfaces.cli import options, terminal

if TYPE_CHECKING:
    from library_of_context.core.scopes import Promotion


def register(commands: options.Commands) -> None:
    promoting = commands.add_parser("promote", help="copy a record to its project, or propose it to a team")
    promoting.add_argument("id", metavar="ID", help="the record")
    promoting.add_argument("--thread", metavar="THREAD", help="the thread of a private record")
    promoting.add_argument("--team", metavar="TEAM", help="propose it to this team")
    promoting.add_argument("--author", metavar="NAME", help="who promotes it")

    team = commands.add_parser("team", help="join and leave teams, and approve or withdraw proposals")
    actions = team.add_subparsers(dest="action", metavar="ACTION", required=True)
    listing = actions.add_parser("list", help="the teams that the namespace is in")
    joining = actions.add_parser("join", help="let the namespace read a team and propose to it")
    leaving = actions.add_parser("leave", help="take the namespace out of a team")
    waiting = actions.add_parser("proposals", help="what any namespace has proposed, in full")
    approving = actions.add_parser("approve", help="let a team see a proposal")
    withdrawing = actions.add_parser("withdraw", help="turn a proposal down, or take it back from its team")
    for parser in (joining, leaving):
        parser.add_argument("team", metavar="TEAM", help="the team's name")
    for parser in (approving, withdrawing):
        parser.add_argument("id", metavar="ID", help="the proposal, or the team's copy of it")
    waiting.add_argument("--team", metavar="TEAM", help="only this team's")
    statuses = ("proposed", "approved", "withdrawn", "all")
    waiting.add_argument("--status", choices=statuses, default="proposed", help="(default: proposed)")
    waiting.add_argument("--limit", metavar="N", type=int, default=20, help="at most this many (default: 20)")
    waiting.add_argument("--offset", metavar="N", type=int, default=0, help="pass over this many first")

    for run, parsers in (
        (promote, [promoting]),
        (membership, [listing, joining, leaving]),
        (proposals, [waiting]),
        (decide, [approving, withdrawing]),
    ):
        for parser in parsers:
            options.add_library_options(parser)
            options.add_json_option(parser)
            parser.set_defaults(run=run)


def promote(arguments: argparse.Namespace) -> int:
    with options.open_existing(arguments) as library:
        promotion = library.promote(
            arguments.id, thread_id=arguments.thread, team=arguments.team, author=arguments.author
        )
    return _report(promotion, arguments)


def membership(arguments: argparse.Namespace) -> int:
    opening = options.open_library if arguments.action == "join" else options.open_existing
    with opening(arguments) as library:
        if arguments.action == "join":
            library.join_team(arguments.team)
        elif arguments.action == "leave":
            library.leave_team(arguments.team)
        teams = library.teams()
    if arguments.json:
        terminal.print_json(teams)
    else:
        terminal.print_line(f"Teams of {library.namespace}: {', '.join(teams) or 'none'}")
    return 0


def proposals(arguments: argparse.Namespace) -> int:
    status = None if arguments.status == "all" else arguments.status
    with options.open_existing(arguments) as library:
        found = library.proposals(
            team=arguments.team, status=status, limit=arguments.limit, offset=arguments.offset
        )
    if arguments.json:
        terminal.print_json(found)
    elif not found:
        terminal.print_line(f"Nothing is {status or 'proposed'}.")
    else:
        for proposal in found:
            _show(proposal)
    return 0


def decide(arguments: argparse.Namespace) -> int:
    with options.open_existing(arguments) as library:
        act = library.approve_proposal if arguments.action == "approve" else library.withdraw_proposal
        return _report(act(arguments.id), arguments)


def _report(promotion: Promotion, arguments: argparse.Namespace) -> int:
    if arguments.json:
        terminal.print_json(promotion)
        return 0
    id_, team = promotion.id, promotion.team
    lines = {
        "promoted": f"All of {promotion.namespace} sees it as {id_}.",
        "proposed": f"Proposed to {team} as {id_}. The owner can run: libctx team approve {id_}",
        "approved": f"{id_} is approved: {team} sees it as {promotion.record_id}.",
        "withdrawn": f"{id_} is withdrawn: {team} does not see it.",
    }
    terminal.print_line(lines[promotion.status])
    return 0


def _show(proposal: Promotion) -> None:
    """Prints all that the team would get. The text is indented, so it cannot imitate another proposal."""
    by = f" by {proposal.promoted_by}" if proposal.promoted_by else ""
    terminal.print_line(
        f"{proposal.id} {proposal.status}: {proposal.kind} for {proposal.team}, "
        f"from {proposal.namespace}{by}, {proposal.promoted_at.astimezone():%Y-%m-%d %H:%M}"
    )
    about = {
        "author": proposal.author,
        "source": proposal.details.get("source"),
        "heading": proposal.heading,
        "labels": ", ".join(proposal.labels),
    }
    for name, value in about.items():
        if value:
            print(f"  {name}: {terminal.one_line(str(value))}")
    for line in terminal.printable(proposal.text).splitlines():
        print(f"  | {line}")
