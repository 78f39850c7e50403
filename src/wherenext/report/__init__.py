"""One self-contained HTML page about a person and the data set that they are in.

from wherenext import report

report.build(predictor, "007").save("report.html")
"""

from wherenext.report.page import Report, build

__all__ = ["Report", "build"]
