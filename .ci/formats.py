"""Run the main job on a file of each format, with whatever versions are installed."""

import sys
from pathlib import Path

import pandas as pd
import pyreadstat
import xlwt

import robustda
from robustda.cli.main import main


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for number, row in enumerate([frame.columns, *frame.to_numpy()]):
        for place, cell in enumerate(row):
            sheet.write(number, place, cell)
    book.save(path)


def write_arff(frame, path):
    types = dict.fromkeys(frame, "real") | {"KIND": f"{{{','.join(frame.KIND.unique())}}}"}
    names = "".join(f"@attribute {name} {kind}\n" for name, kind in types.items())
    Path(path).write_text(f"@relation t\n{names}@data\n{frame.to_csv(index=False, header=False)}")


def write_parquet(frame, path):
    frame.assign(month=pd.period_range("1990-01", periods=len(frame), freq="M")).to_parquet(path)


WRITERS = {
    "csv": pd.DataFrame.to_csv,
    "csv.gz": pd.DataFrame.to_csv,
    "xlsx": pd.DataFrame.to_excel,
    "ods": pd.DataFrame.to_excel,
    "xls": write_xls,
    "parquet": write_parquet,
    "sav": pyreadstat.write_sav,
    "por": pyreadstat.write_por,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "arff": write_arff,
}

# Portable files take only short names in capitals.
penguins = pd.read_csv(sys.argv[1]).set_index("species").select_dtypes("number").dropna()
penguins = penguins.set_axis(list("ABCD"), axis=1).rename_axis("KIND").reset_index()
for extension, write in WRITERS.items():
    write(penguins, data := f"data.{extension}")
    outputs = ["--report", "r.html", "--workbook", "w.xlsx"] if extension == "sav" else []
    assert main(["fit", data, "--target", "KIND", "--folds=2", "--model", "m.json", *outputs]) == 0
    for output in ("out.csv", "out.xlsx", "out.parquet"):
        assert main(["predict", "m.json", data, "--output", output]) == 0
        found = robustda.read_table(output)
        hits = (found["predicted"].astype(str) == penguins["KIND"]).mean()
        assert hits > 0.95, f"{hits:.0%} right from {data} to {output}"

columns = penguins[list("ABCD")]
assert robustda.RobustLDA().fit(columns, penguins["KIND"]).score(columns, penguins["KIND"]) > 0.95
