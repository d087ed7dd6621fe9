"""The receipts' CRDs and their reference hold the very fields that reclaimd writes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pytest
from chart import render

from lab import GPU, PROJECT, Cohort, Lab, Object, dig, policy_of, promising, yielding

KINDS = [("startreceipts", "receipt_start_schema"), ("reclaimreceipts", "receipt_reclaim_schema")]
TERMS = "spec.terms"
CAUSES = PROJECT / "charts/reclaimd/files/recall-causes.def"


class Field(NamedTuple):
    type: str
    format: str | None = None
    values: tuple[str, ...] = ()


TYPES = {
    "TEXT": Field("string"),
    "QUANTITY": Field("string"),
    "TIME": Field("string", "date-time"),
    "COUNT": Field("integer", "int64"),
    "NUMBER": Field("integer", "int64"),
    "SPAN": Field("integer", "int64"),
    "TERMS": Field("object"),
}


def found(pattern: str, file: str) -> str:
    match = re.search(pattern, (PROJECT / "lib/receipt" / file).read_text(), re.DOTALL)
    assert match, f"{file} has no {pattern}"
    return match[1]


def written(table: str, prefix: str = "") -> Iterator[tuple[str, Field]]:
    """The fields of a table in schema.c, by paths such as status.runs[].end."""
    rows = found(rf"\b{table} = SCHEMA\((.*?)\);", "schema.c")
    rows = rows.replace("SUBJECT,", found(r"#define SUBJECT(.*?)\n\n", "schema.c"))
    for macro, argument, path in re.findall(r'(\w+)\((\w+),\s+"([\w.]+)"', rows):
        if macro == "ITEMS":
            yield from written(argument, f"{prefix}{path}[].")
        elif argument == "TEXTS":
            yield f"{prefix}{path}[]", TYPES["TEXT"]
        elif argument == "receipt_causes":
            names = re.findall(r'CAUSE\(\w+, "(\w+)"', CAUSES.read_text())
            yield prefix + path, Field("string", values=tuple(names))
        elif macro == "ENUM":
            names = re.findall(r'"(\w+)"', found(rf"NAMES\({argument},(.*?)\);", "names.c"))
            yield prefix + path, Field("string", values=tuple(names))
        else:
            yield prefix + path, TYPES[argument]


def declared(schema: Object, path: str = "") -> Iterator[tuple[str, Field]]:
    limits = schema.keys() - {"description", "type", "format", "enum", "properties", "items"}
    assert not limits, f"{limits} at {path} could refuse a receipt"
    if "items" in schema:
        yield from declared(schema["items"], f"{path}[]")
    elif "properties" in schema and path != TERMS:
        for key, member in schema["properties"].items():
            yield from declared(member, f"{path}.{key}" if path else key)
    elif path not in ("apiVersion", "kind", "metadata"):
        yield path, Field(schema["type"], schema.get("format"), tuple(schema.get("enum", ())))


def paths(value: object, path: str = "") -> set[str]:
    if isinstance(value, list):
        return {leaf for item in value for leaf in paths(item, f"{path}[]")}
    if isinstance(value, dict):
        return {p for k, item in value.items() for p in paths(item, f"{path}.{k}" if path else k)}
    return {path}


def served(lab: Lab, plural: str) -> Object:
    crd = lab.api.get("CustomResourceDefinition", f"{plural}.reclaimd.io")
    (version,) = crd["spec"]["versions"]
    return dict(version)


@pytest.mark.parametrize(("plural", "table"), KINDS)
def test_the_crd_has_exactly_the_fields_that_are_written(lab: Lab, plural: str, table: str) -> None:
    version, fields = served(lab, plural), dict(written(table))
    fields["spec.namespace"] = TYPES["TEXT"]  # of a moved receipt: lib/receipt/home.c

    assert dict(declared(dig(version, "schema.openAPIV3Schema"))) == fields
    assert not version.get("subresources")
    for column in version["additionalPrinterColumns"]:
        if column["name"] != "Age":
            assert fields[column["jsonPath"].removeprefix(".")].type == column["type"]


def test_the_crds_have_exactly_the_terms_that_a_class_can_state(lab: Lab, cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    reserved = promising("1m", lateCreditLimit="1h") | {
        "flavors": [cohort.flavor],
        "topology": "kubernetes.io/hostname",
        "yield": {"notice": "1s"},
        "prices": [
            {"resource": GPU, "flavor": cohort.flavor, "perHour": "3.20", "borrowedPerHour": "1.90"}
        ],
    }
    spot = yielding("1s", checkpoint="required", untested="allow", saverDiscountPercent=30)
    cohort.policy(policy_of({owner: reserved, borrower: spot}, mode="observe", currency="USD"))
    jobs = [cohort.submit(tenant, "job") for tenant in (owner, borrower)]

    stated = {path for job in jobs for path in paths(dig(job.start_receipt(), TERMS))}
    for plural, _ in KINDS:
        terms = dig(served(lab, plural), "schema.openAPIV3Schema.properties.spec.properties.terms")
        assert dict(declared(terms)).keys() == stated


@pytest.mark.parametrize(("plural", "table"), KINDS)
def test_kubectl_explain_describes_every_field_and_it_or_the_reference_every_value(
    plural: str, table: str
) -> None:
    page = (PROJECT / "docs/reference/fields.md").read_text()
    crds = {crd["spec"]["names"]["plural"]: crd for crd in render({}, "CustomResourceDefinition")}
    (version,) = crds[plural]["spec"]["versions"]

    for path, field in written(table):
        schema = version["schema"]["openAPIV3Schema"]
        for key in path.replace("[]", "").split("."):
            schema = schema.get("items", schema)["properties"][key]
        said = re.findall(r"\w+", schema.get("description", ""))

        assert said, path
        assert {
            each for each in field.values if each not in said and f"`{each}`" not in page
        } == set()
