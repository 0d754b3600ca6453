"""Formulas read from the user's text, and written as text, LaTeX or SymPy.

A column's name is only ever looked up or quoted. It is never run, nor read as markup.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import Any

from .._numerics.formula import ARITHMETIC, FUNCTIONS, PI, TIME, Formula, as_formula, call, rate_of

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_NAME = re.compile(r"(?:`([^`]*)`|(?<![\w.])([^\W\d]\w*+)(?!\s*\())('?)")
_LONGEST = 500  # characters
_BINDING = {"+": 0, "neg": 1, "*": 1, "/": 1, "^": 2}  # anything else binds tighter
_ESCAPES = {c: f"\\{c}" for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
}


def read_formula(text: str, symbols: Mapping[str, Formula]) -> Formula:
    """Arithmetic as in Python. A name may stand in backticks, and ``x'`` is the rate of ``x``."""
    found: list[Formula] = []

    def replaced(match: re.Match[str]) -> str:
        name = match[2] if match[1] is None else match[1]
        if (symbol := symbols.get(name, PI if name == "pi" else None)) is None:
            raise ValueError(
                f"The term {text!r} has the name {name!r}, which is not one of {list(symbols)}. "
                f"To have it learned, give the term as ({text!r}, {{{name!r}: rough_value}})."
            )
        found.append(rate_of(symbol) if match[3] else symbol)
        return f" _{len(found) - 1} "

    def built(node: ast.expr) -> Formula:
        match node:
            case ast.Name(id=name) if name.startswith("_"):
                return found[int(name[1:])]
            case ast.Constant(value=int() | float() as value):
                return as_formula(value)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -built(operand)
            case ast.BinOp(left, op, right) if kind := _OPERATORS.get(type(op)):
                first, second = built(left), built(right)
                return first - second if kind == "-" else ARITHMETIC[kind](first, second)
            case ast.Call(func=ast.Name(id=name), args=parts, keywords=[]) if name in FUNCTIONS:
                if len(parts) == 1 + (name in ("min", "max")):
                    return call(name, *map(built, parts))
        raise SyntaxError

    if len(text) > _LONGEST:
        raise ValueError(f"A term has {len(text)} characters, and the limit is {_LONGEST}.")
    try:
        return built(
            ast.parse(_NAME.sub(replaced, text).replace("^", "**").strip(), mode="eval").body
        )
    except SyntaxError:
        raise ValueError(
            f"The term {text!r} cannot be read. It may have numbers, names, + - * / **, and the "
            f"functions {', '.join(FUNCTIONS)}. Put a name with other characters in backticks."
        ) from None


def as_text(formula: Formula, binding: int = 0) -> str:
    """Such as ``x^2 y/(K + x)``; in brackets if it binds less tightly than ``binding``."""
    kind, parts = formula.kind, formula.parts
    if _binding(formula) < binding:
        return f"({as_text(formula)})"
    match kind:
        case "number":
            return f"{parts[0]:.12g}"
        case "variable" | "constant":
            return str(parts[0])
        case "pi" | "time":
            return "π" if kind == "pi" else "t"
        case "rate":
            return f"{as_text(parts[0])}'"
        case "neg":
            return f"-{as_text(parts[0], 1)}"
        case "+":
            return f"{as_text(parts[0])} + {as_text(parts[1])}".replace("+ -", "- ")
        case "*":
            return (
                as_text(parts[0], 1 + (parts[0].kind == "/"))
                + " " * (parts[1] != PI)
                + as_text(parts[1], 1 + parts[1].is_negative)
            )
        case "/":
            return f"{as_text(parts[0], 1)}/{as_text(parts[1], 2)}"
        case "^":
            return f"{as_text(parts[0], 3)}^{as_text(parts[1], 3)}"
    return f"{kind}({', '.join(map(as_text, parts))})"


def as_latex(formula: Formula, binding: int = 0) -> str:
    """For maths mode. Numbers have four digits."""
    kind, parts = formula.kind, formula.parts
    if _binding(formula) < binding:
        return rf"\left({as_latex(formula)}\right)"
    match kind:
        case "number":
            mantissa, _, exponent = f"{parts[0]:.12g}".partition("e")
            return rf"{{{mantissa} \times 10^{{{int(exponent)}}}}}" if exponent else mantissa
        case "variable" | "constant":
            name = str(parts[0])
            quoted = "".join(_ESCAPES.get(c, c) for c in name)
            return name if re.fullmatch("[A-Za-z]", name) else rf"\text{{{quoted}}}"
        case "pi" | "time":
            return r"\pi" if kind == "pi" else "t"
        case "rate":
            return rf"\dot{{{as_latex(parts[0])}}}"
        case "neg":
            return f"-{as_latex(parts[0], 1)}"
        case "+":
            second = parts[1]
            sign, second = ("-", -second) if second.is_negative else ("+", second)
            return f"{as_latex(parts[0])} {sign} {as_latex(second, sign == '-')}"
        case "*":
            between = r" \cdot " if parts[1].kind == "number" else r" \, "
            return as_latex(parts[0], 1) + between + as_latex(parts[1], 1 + parts[1].is_negative)
        case "/":
            return rf"\frac{{{as_latex(parts[0])}}}{{{as_latex(parts[1])}}}"
        case "^":
            return f"{as_latex(parts[0], 3)}^{{{as_latex(parts[1])}}}"
        case "sqrt":
            return rf"\sqrt{{{as_latex(parts[0])}}}"
        case "abs":
            return rf"\left|{as_latex(parts[0])}\right|"
    name = r"\operatorname{sign}" if kind == "sign" else f"\\{kind}"
    return rf"{name}\left({', '.join(map(as_latex, parts))}\right)"


def as_sympy(formula: Formula) -> Any:
    """Each symbol is named as in `as_text`. The time is distinct from a column called ``t``."""
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy needs SymPy: pip install 'sksde[sympy]'.") from error

    operations = {
        **{name: getattr(sympy, name, None) or getattr(sympy, name.title()) for name in FUNCTIONS},
        **ARITHMETIC,
        "number": lambda value: sympy.Integer(int(value)) if value % 1 == 0 else sympy.Float(value),
        "pi": lambda: sympy.pi,
    }
    symbols = {own: sympy.Symbol(as_text(own)) for own in formula.symbols}
    return formula.evaluate(symbols | {TIME: sympy.Symbol("t", real=True)}, operations)


def _binding(formula: Formula) -> int:
    return 1 if formula.is_negative else _BINDING.get(formula.kind, 3)
