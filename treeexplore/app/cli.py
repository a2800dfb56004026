"""The ``treeexplore`` command. Each subcommand imports what it needs, so ``--help`` is instant."""
# ruff: noqa: PLC0415

import argparse
import codecs
import io
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from treeexplore import __version__
from treeexplore.errors import InputError, TreeExploreError

if TYPE_CHECKING:
    from treeexplore.app.inputs import Files
    from treeexplore.model.node_table import Output


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        options = _parser().parse_args(arguments)
        options.run(options)
    except BrokenPipeError:  # as when piped to head
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TreeExploreError, OSError) as error:
        print("treeexplore:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _parser() -> argparse.ArgumentParser:
    files = _Parser(add_help=False)
    files.add_argument(
        "model",
        metavar="MODEL",
        help="an XGBoost .json or .ubj, LightGBM .txt, or CatBoost .cbm or .json file",
    )
    files.add_argument("data", metavar="DATA", help="a Parquet or CSV file")
    files.add_argument(
        "--allow-pickle",
        action="store_true",
        help="let MODEL be a pickle; loading one runs its code",
    )
    files.add_argument("--weight", metavar="COLUMN", help="a column of sample weights")
    files.add_argument("--target", metavar="COLUMN", help="the observed values, to show the fit")
    files.add_argument(
        "--offset", metavar="COLUMN", help="a term on the raw scale: a column, or one number"
    )
    files.add_argument(
        "--decimal", choices=".,", metavar="MARK", help="a CSV's decimal mark, if ambiguous"
    )
    files.add_argument(
        "--date-order", choices=["dmy", "mdy"], help="how to read 01/02/2023, if ambiguous"
    )
    files.add_argument(
        "--encoding", type=_encoding, default="utf-8", help="of a CSV, such as cp1252 or utf-16"
    )
    files.add_argument(
        "--levels",
        action="append",
        default=[],
        metavar="COLUMN=A,B,C",
        help="a category column's labels in the order of training, if MODEL has only codes",
    )
    rivals = _Parser(add_help=False)
    rivals.add_argument(
        "--compare", action="append", default=[], metavar="MODEL", help="another model; repeat it"
    )
    scale = _Parser(add_help=False)
    scale.add_argument("--raw", action="store_true", help="the additive score, not the response")
    server = _Parser(add_help=False)
    server.add_argument("--port", type=int, metavar="N", help="default: any free port")
    server.add_argument("--no-browser", action="store_true", help="only print the URL")
    server.add_argument("--no-token", action="store_true", help="let anyone on this machine in")
    server.add_argument("--url", help="where a reverse proxy shows the dashboard")
    server.add_argument("--theme", choices=["light", "dark"], default="light")
    server.add_argument(
        "--idle",
        type=int,
        default=600,
        metavar="SECONDS",
        help="end a closed page's kernel after this long",
    )

    parser = _Parser(prog="treeexplore", description="See what a tree ensemble has learned.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: Any, summary: str, *parents: _Parser) -> argparse.ArgumentParser:
        command = commands.add_parser(name, parents=parents, help=summary, description=summary)
        command.set_defaults(run=run)
        return command

    add("demo", _demo, "open the dashboard on a model of flight delays", server)
    add(
        "serve",
        _serve,
        "serve the dashboard with Voila, on this machine only",
        files,
        rivals,
        server,
    )
    report = add(
        "report", _report, "write one HTML file that needs no server", files, rivals, scale
    )
    report.add_argument(
        "-o", "--out", default="report.html", metavar="FILE", help="default: report.html"
    )
    report.add_argument("--title", default="What the model has learned")
    report.add_argument("--notes", default="", metavar="TEXT", help="for the top of the page")
    report.add_argument(
        "--column", action="append", help="a column to slice by; repeat it; default: all that fit"
    )
    curve = add("dependence", _dependence, "print a partial dependence as CSV", files, scale)
    curve.add_argument(
        "--feature", action="append", required=True, help="repeat it for a joint dependence"
    )
    curve.add_argument(
        "--grid",
        type=lambda text: int(text) if text.isdigit() else text,
        help='a number of points, or "steps"',
    )
    curve.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="COLUMN=VALUES",
        help="age=30..50, age=30.. or sex=Female,Male; repeat it",
    )
    curve.add_argument("--spread", action="store_true", help="add the standard deviation over rows")
    return parser


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"there is no text encoding {name!r}") from None
    return codecs.lookup(name).name


def _files(options: argparse.Namespace) -> "Files":
    from treeexplore.app.inputs import Files

    return Files(**{k: v for k, v in vars(options).items() if k in Files.__dataclass_fields__})


def _serve(options: argparse.Namespace, files: "Files | None" = None) -> None:
    from treeexplore.app.serve import serve

    serve(
        files or _files(options),
        port=options.port,
        browser=not options.no_browser,
        token=not options.no_token,
        theme=options.theme,
        idle_seconds=options.idle,
        public_url=options.url,
    )


def _demo(options: argparse.Namespace) -> None:
    from treeexplore.app.demo import write_demo

    print("Fitting a model of flight delays...", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="treeexplore-demo-") as folder:
        _serve(options, write_demo(Path(folder)))


def _report(options: argparse.Namespace) -> None:
    from treeexplore.app.inputs import column_named
    from treeexplore.app.report import write_report
    from treeexplore.app.report.page import About

    out, inputs = Path(options.out).expanduser(), (options.model, options.data, *options.compare)
    if out.resolve() in (Path(path).expanduser().resolve() for path in inputs):
        raise InputError(f"The report would overwrite its input {out}.")
    loaded = _files(options).load()
    columns = options.column and [column_named(name, loaded.table) for name in options.column]
    model_files = {name: Path(str(name)).name for name in loaded.models}
    about = About(options.title, options.notes, Path(options.data).name, model_files)
    output: Output = "raw" if options.raw else "response"
    write_report(loaded.models, loaded.table, out, about, columns, output, loaded.options)
    print(f"Wrote {out}", file=sys.stderr)


def _dependence(options: argparse.Namespace) -> None:
    from treeexplore.analyses.explorer import Explorer, study_of
    from treeexplore.app.inputs import column_named
    from treeexplore.app.output_files import spreadsheet_safe_csv
    from treeexplore.app.typed_where import typed_where

    loaded = _files(options).load()
    (model,) = loaded.models.values()
    explorer = Explorer(model, loaded.table, **loaded.options)
    table = study_of(explorer).source.head.table
    result = explorer.dependence(
        tuple(column_named(name, explorer.features) for name in options.feature),
        where=typed_where(options.where, table, loaded.notation.date_order),
        grid=options.grid,
        output="raw" if options.raw else "response",
        spread=options.spread,
    )
    sys.stdout.write(spreadsheet_safe_csv(result.to_frame()))
    sys.stdout.flush()
