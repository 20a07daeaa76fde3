from dataclasses import replace

from noisyml.diagnostics import rate_cost
from noisyml.diagnostics.bounds.rate_cost import loss_text
from noisyml.report.page import template
from noisyml.report.sensitivity_section import sensitivity_section
from tests.diagnostics.simulated import make_audit


def section(estimate):
    return template("sensitivity.html").render(sensitivity=sensitivity_section(estimate, estimate.labels))


def test_the_section_leads_with_the_three_figures_and_names_stay_text():
    estimate = make_audit(tags=("<i>cat", "<i>dog"), n_rows=600).estimate
    cost, page = rate_cost(estimate), section(estimate)
    marks = [
        f"<b>{loss_text(cost.likely)}</b>",
        f"<b>{loss_text(cost.at_most)}</b>",
        "&lt;i&gt;",
        "Further random rows checked",
        "<details>",
    ]
    places = list(map(page.index, marks))
    assert places == sorted(places)
    assert "<i>" not in page
    assert "the cost on these rows is unknown" in section(replace(estimate, proba=None))
