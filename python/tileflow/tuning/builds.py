"""Compiles with stored choices, which are advice: a stale one never stops a program."""

import warnings
from dataclasses import replace

from tileflow import compiler
from tileflow.compiler import Build, Request, Source, Tuning
from tileflow.errors import CompileError
from tileflow.tuning.results import TuningResult


def request_with(request: Request, result: TuningResult | None) -> Request:
    """Return the request for the schedule of a result."""
    sites = result.choices.items() if result else ()
    choices = ((site, name, value) for site, own in sites for name, value in own.items())
    return replace(request, tuning=tuple(sorted(choices)))


def followed(tuning: Tuning, build: Build) -> Tuning:
    """Return those of the choices that a build has come to, and has taken."""
    taken = {(choice.site, choice.name, choice.value) for choice in build.manifest.choices}
    return tuple(choice for choice in tuning if choice in taken)


def build(source: Source, request: Request) -> Build:
    """As `compiler.build`, with a warning for choices that cannot be followed."""
    if not request.tuning:
        return compiler.build(source, request)
    try:
        built, reason = compiler.build(source, request), "the compiler has no such choice there"
    except CompileError as error:
        built, reason = compiler.build(source, replace(request, tuning=())), str(error)
    if ignored := sorted(set(request.tuning) - set(followed(request.tuning, built))):
        listed = ", ".join(f"{name}={value} in {site}" for site, name, value in ignored)
        warnings.warn(
            f"the tuning of {built.manifest.name} is stale: {listed}: {reason}", stacklevel=1
        )
    return built
