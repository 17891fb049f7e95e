"""Small mechanical changes to a solution: operators, signs, numbers, flags and dropped calls."""

import ast
import copy

_SWAPS = {
    ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.Pow: ast.Mult,
    ast.MatMult: ast.Mult, ast.BitAnd: ast.BitOr, ast.BitOr: ast.BitAnd, ast.And: ast.Or, ast.Or: ast.And,
    ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq,
    ast.In: ast.NotIn, ast.NotIn: ast.In, ast.Is: ast.IsNot, ast.IsNot: ast.Is,
}  # fmt: skip
_BOUNDARIES = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
_METHODS = {"sum": "mean", "mean": "sum", "max": "min", "min": "max", "any": "all", "all": "any"}


def _changed(node, **fields):
    node = copy.copy(node)
    vars(node).update(fields)
    return node


def _replacements(node):
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in _SWAPS:
            yield _changed(node, op=_SWAPS[type(op)]())
        case ast.Compare(ops=[op]):
            yield from (_changed(node, ops=[table[type(op)]()]) for table in (_SWAPS, _BOUNDARIES) if type(op) in table)
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(value=bool(flag)):
            yield ast.Constant(not flag)
        case ast.Constant(value=int(number) | float(number)):
            yield ast.Constant(0 if number == 1 else number + 1)
        case ast.Expr(value=ast.Call()):
            yield ast.Pass()
        case ast.Call(func=function, args=arguments):
            yield from arguments[:1]
            if isinstance(function, ast.Attribute):
                yield function.value
                if function.attr in _METHODS:
                    yield _changed(node, func=_changed(function, attr=_METHODS[function.attr]))


class _Replace(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(node)


def mutants(source):
    """Yields (what changed, source)."""
    original = ast.parse(source)
    for index, node in enumerate(ast.walk(original)):
        for replacement in _replacements(node):
            tree = ast.parse(source)
            twin = list(ast.walk(tree))[index]
            yield (
                f"{ast.unparse(node)} -> {ast.unparse(replacement)}",
                ast.unparse(_Replace(twin, replacement).visit(tree)),
            )
