"""The words that describe a note. They stand apart so that the command line can list them cheaply."""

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
