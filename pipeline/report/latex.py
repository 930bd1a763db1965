"""Text and tables as LaTeX. Whatever a user wrote stays text."""

import pandas as pd

_SPECIAL = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
        # After the end of a row, LaTeX would read these two as its options.
        "[": "{[}",
        "*": "{*}",
        "\N{MINUS SIGN}": "$-$",
    }
)
_WITHIN_A_PAGE = r"max size={\linewidth}{\textheight}"


def escaped(text: object) -> str:
    plain = "".join(filter(str.isprintable, " ".join(str(text).split())))
    return plain.translate(_SPECIAL)


def _cell(content: object) -> str:
    if not isinstance(content, tuple):
        return escaped(content)
    return r"\shortstack[l]{" + r"\\".join(map(escaped, content)) + "}"


def table_float(name: str, caption: str, cells: pd.DataFrame) -> str:
    """A tuple is a cell of several lines. It needs the packages booktabs and adjustbox."""
    head, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in [cells, *cells.to_numpy()])
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escaped(caption)}}}",
        rf"\label{{tab:{name}}}",
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{'l' * cells.shape[1]}}}",
        *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{adjustbox}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def document(tables: list[str], figures: list[str]) -> str:
    """One that shows the methods, and the files of these names."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[T1]{fontenc}",
        r"\usepackage{adjustbox,booktabs,graphicx}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\begin{document}",
        r"\section*{Methods}",
        r"\input{methods}",
        *(rf"\input{{tables/{name}}}" for name in tables),
        r"\clearpage",
        *(rf"\noindent\adjustimage{{{_WITHIN_A_PAGE}}}{{figures/{n}}}\par" for n in figures),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
