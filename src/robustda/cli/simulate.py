"""`robustda simulate`: the paper's experiment."""

from __future__ import annotations

import argparse
from dataclasses import replace

from robustda.analysis.simulation.scenarios import KINDS, SCENARIOS, Scenario, as_scenario
from robustda.cli import options
from robustda.errors import InputError, notify

DESIGN = ("sizes", "dimension", "separation", "contamination", "kind", "factor", "split")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [SCENARIO ...] [options]"
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)} (default: all)")
    options.add_methods_argument(parser, "classical,reweighted,auto")
    add("--replications", type=int, default=100, metavar="N", help="(default: 100)")
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--sweep", action="store_true", help="spoil 0 to 45%% of the rows, for a breakdown curve")
    add("--report", metavar="R.html", help="write a page with the tables and figures")
    add("--json", action="store_true", help="print JSON in place of the text")
    add = parser.add_argument_group("your own scenario, or changes to the named ones").add_argument
    sizes, shares = options.listing(int, "100,100"), options.listing(options.share, "0.05,0.1")
    add("--sizes", type=sizes, metavar="N,N", help="the rows in each group (default: 100,100)")
    add("--dimension", type=int, metavar="P", help="the columns (default: 3)")
    add("--separation", type=float, metavar="D", help="a Mahalanobis distance (default: 5.54)")
    add("--contamination", type=shares, metavar="SHARE", help="of rows spoiled; A,B,C sweeps")
    add("--kind", choices=KINDS, help="how rows are spoiled (default: units)")
    add("--factor", type=float, metavar="X", help="how badly (default: 10)")
    add("--split", type=options.share, metavar="SHARE", help="that trains (default: 0.7)")


def run(args: argparse.Namespace) -> str:
    from robustda.analysis.simulation.experiment import METHODS, simulate

    options.check_files(options.given(args, ["report"]))
    design, sweep = options.given(args, DESIGN), args.sweep
    if args.sizes:
        design["sizes"] = tuple(args.sizes * 2 if len(args.sizes) == 1 else args.sizes)
    if args.contamination:
        design["contamination"] = args.contamination[0]
        sweep = args.contamination if sweep or len(args.contamination) > 1 else False
    scenarios = [replace(as_scenario(name), **design) for name in args.scenarios]
    if design and not scenarios:
        scenarios = [Scenario(**design)]
    if design.keys() & {"kind", "factor"} and not (
        sweep or any(s.contamination for s in scenarios)
    ):
        raise InputError("--kind and --factor need rows to spoil. Add --contamination or --sweep.")
    found = simulate(
        scenarios or None,
        args.methods or METHODS,
        replications=args.replications,
        seed=args.seed,
        sweep=sweep,
    )
    if args.report:
        from robustda.report.simulation_page import write_simulation

        write_simulation(found, args.report, options.command_line(args))
    if not args.json:
        return str(found)
    notify(found.omissions)
    return options.as_json(found.to_dict())
