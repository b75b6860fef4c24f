"""Outlines Python."""

import ast
import warnings

from context_report.probes.guards.outlines.nodes import LONGEST_EXCERPT, NOTHING, Node, branch, call, comparison, group


def outline_python(text: str) -> Node | None:
    """Return the outline of some Python, or None if it does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, MemoryError):
        return None
    return _Outliner(text).block(tree.body)


class _Outliner:
    def __init__(self, text: str) -> None:
        self.lines = text.encode("utf-8", "replace").splitlines()

    def source(self, first: ast.expr | ast.stmt, last: ast.expr | ast.stmt | None = None) -> str:
        last = last or first
        end = last.end_lineno or first.lineno
        lines = self.lines[first.lineno - 1 : min(end, first.lineno + 12)] or [b""]
        if end == first.lineno:
            lines[0] = lines[0][: last.end_col_offset]
        return b"\n".join(lines)[first.col_offset :][:LONGEST_EXCERPT].decode("utf-8", "replace")

    def each(self, nodes: list[ast.expr]) -> list[Node]:
        return [self.outline(node) for node in nodes]

    def block(self, body: list[ast.stmt]) -> Node:
        return group("block", *map(self.outline, body))

    def outline(self, node: ast.AST) -> Node:
        match node:
            case ast.If(test, body, orelse):
                return branch(self.outline(test), self.block(body), self.source(body[0], body[-1]), self.block(orelse))
            case ast.Match(subject, cases):
                return group("block", *(self.case(subject, case) for case in cases))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return Node("assign", node.name, [self.block(node.body)])
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return self.assignment(target, value)
            case ast.NamedExpr(target, value):
                return self.assignment(target, value)
            case ast.For(target, values, body):
                return group("block", self.assignment(target, values), self.block(body))
            case ast.Raise() | ast.Expr(ast.Constant()):
                return NOTHING
        return self.expression(node)

    def expression(self, node: ast.AST) -> Node:
        match node:
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [ast.List(words) | ast.Tuple(words)]):
                operands = [self.outline(left), group("all", *self.each(words))]
                return comparison(self.source(node), operands, negated=isinstance(operator, ast.NotEq))
            case ast.Call(
                ast.Name("all"), [ast.GeneratorExp(test, [ast.comprehension(_, ast.List() | ast.Tuple() as words)])]
            ):
                return comparison(self.source(test), [group("all", *self.each(words.elts))], "unknown")
            case ast.Compare(left, [operator, *_], others):
                negated = isinstance(operator, ast.NotEq | ast.NotIn)
                return comparison(self.source(node), self.each([left, *others]), negated=negated)
            case ast.BoolOp(ast.And(), values):
                return group("all", *self.each(values))
            case ast.BoolOp(_, values):
                return group("any", *self.each(values))
            case ast.UnaryOp(ast.Not(), operand):
                return group("not", self.outline(operand))
            case ast.Call(function, arguments, keywords):
                named = [Node("pair", each.arg or "", [self.outline(each.value)]) for each in keywords]
                receiver = self.outline(getattr(function, "value", ast.Pass()))
                name = getattr(function, "attr", getattr(function, "id", ""))
                return call(self.source(node), name, receiver, self.each(arguments) + named)
            case ast.GeneratorExp(element, loops) | ast.ListComp(element, loops) | ast.SetComp(element, loops):
                names = [self.assignment(loop.target, loop.iter) for loop in loops]
                filters = [self.outline(test) for loop in loops for test in loop.ifs]
                return group("block", *names, *filters, self.outline(element))
        return self.value(node)

    def value(self, node: ast.AST) -> Node:
        match node:
            case ast.Constant(str(text)):
                return Node("literal", text)
            case ast.Name(name):
                return Node("name", name)
            case ast.Attribute(owner, name):
                return group("call", self.outline(owner), Node("name", name))
            case ast.Subscript(owner):
                return group("call", self.outline(owner))
            case ast.FormattedValue(inner):
                return self.outline(inner)
            case ast.JoinedStr(parts):
                return group("concat", *self.each(parts))
            case ast.BinOp(left, ast.Add(), right):
                return group("concat", *self.each([left, right]))
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return group("list", *self.each(items))
            case ast.Dict(keys, values):
                names = (str(getattr(key, "value", "")) if isinstance(key, ast.Constant) else "" for key in keys)
                pairs = (Node("pair", name, [value]) for name, value in zip(names, self.each(values), strict=True))
                return group("table", *pairs)
        return group("block", *map(self.outline, ast.iter_child_nodes(node)))

    def assignment(self, target: ast.expr, value: ast.expr) -> Node:
        """Outline an assignment. Each name of a tuple gets the whole value."""
        names = [getattr(each, "id", getattr(each, "attr", "")) for each in getattr(target, "elts", [target])]
        outlined, source = [self.outline(value)], self.source(value)
        return group("block", *(Node("assign", name, outlined, source=source) for name in names))

    def case(self, subject: ast.expr, case: ast.match_case) -> Node:
        test = comparison(self.source(subject), [self.pattern(case.pattern)])
        return branch(test, self.block(case.body), self.source(case.body[0], case.body[-1]))

    def pattern(self, pattern: ast.pattern) -> Node:
        match pattern:
            case ast.MatchValue(value):
                return self.outline(value)
            case ast.MatchOr(choices):
                return group("list", *map(self.pattern, choices))
            case ast.MatchSequence(words):
                return group("all", *map(self.pattern, words))
        return NOTHING
