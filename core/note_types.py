"""The allowed values of a note's fields. They are apart from ``notes`` so that ``--help`` loads fast."""

from typing import Literal, TypeAlias, get_args

Shelf: TypeAlias = Literal["operator", "shared", "agent"]
Basis: TypeAlias = Literal["verified", "reported", "inferred"]
Category: TypeAlias = Literal["instruction", "decision", "finding", "open"]
MarkName: TypeAlias = Literal["amended", "superseded", "resolved"]
CheckKind: TypeAlias = Literal["path_exists", "file_contains", "file_unchanged", "shell"]

SHELVES: tuple[Shelf, ...] = get_args(Shelf)
BASES: tuple[Basis, ...] = get_args(Basis)
CATEGORIES: tuple[Category, ...] = get_args(Category)
MARKS: tuple[MarkName, ...] = get_args(MarkName)
CHECK_KINDS: tuple[CheckKind, ...] = get_args(CheckKind)
