"""Random nested programs and worlds, drawn so that `safe` and `unsafe` are both common and seldom plain."""

from itertools import count, product

from alisp_py.testing import TableWorld

SIZES = 2, 2


def random_world(random):
    """Rewards are arbitrary, so ties are few. The prize at the end often depends on less than the whole state."""
    states, prizes = list(product(*map(range, SIZES))), [random.uniform(-3, 3) for _ in range(4)]
    matters = random.choice([(0, 0), (0, 1), (2, 0), (2, 1)])
    moves = {}
    for v0, action in product(range(SIZES[0]), range(2)):
        moves[v0, action] = random.randrange(SIZES[0]), random.random() < 0.3, random.uniform(-2, 0.3)

    def outcomes(state, action):
        to, flips, reward = moves[state[0], action]
        prize = prizes[matters[0] * state[0] + matters[1] * state[1]]
        return [(0.5, state, reward + prize, True), (0.5, (to, state[1] ^ flips), reward, False)]

    return TableWorld(SIZES, {state: [outcomes(state, action) for action in range(2)] for state in states})


def random_program(random, depth=3):
    """Each function may call those below it. Many can return without acting, some by a short cut as HEXQ writes it."""
    labels = (f"c{number}" for number in count())

    def form(callees, size):
        value = random.choice(["0", "1", "k", "(v0)"])
        test, kinds = (
            f"(= ({random.choice(['v0', 'v1'])}) {value})",
            ["choice", "optional", "loop", "short cut", "progn"],
        )
        kind = random.choice(kinds if size else ["action", *callees[:1] * 2, *callees])
        if not size:
            return f"(action {random.randrange(2)})" if kind == "action" else f"(call {kind} {value})"
        first, second = (form(callees, random.randrange(size)) for _ in range(2))
        choice = f"(choice {next(labels)} {first} {second})"
        if kind in ("loop", "short cut"):
            test = test if kind == "loop" else f"(and {test} (choice {next(labels)} t nil))"
            return f"(loop until {test} do (choice {next(labels)} {first} (action {random.randrange(2)})))"
        return {
            "choice": choice,
            "optional": f"(choice {next(labels)} nil {first})",
            "progn": f"(progn {first} {second})",
        }[kind]

    def annotated(body):
        external = random.choice([None, "nil", "nil", "nil", "'(v0 v1 k)", "'(v0 v1)", "'(v1)"])
        clauses = [f":external-depends-on {external}"] * bool(external)
        clauses += [":completion-depends-on '(v0 v1 k)"] * (random.random() < 0.3)
        if "call" not in body and random.random() < 0.3:
            clauses.append(f":pseudo-reward {random.choice([-1, -0.05, 0.05])}")
        return f"({body} {' '.join(clauses)})" if clauses else body

    names = [f"f{level}" for level in range(depth)]
    return "\n".join(
        [
            "(deffeature v0 (nth 0 (obs))) (deffeature v1 (nth 1 (obs)))",
            f"(defun root () (progn (call f0 {random.choice(['0', '(v1)'])}) (action {random.randrange(2)})))",
            *(
                f"(defun {name} (k) {annotated(form(names[at + 1 :], random.randint(1, 2)))})"
                for at, name in enumerate(names)
            ),
        ]
    )
