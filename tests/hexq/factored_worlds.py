"""Worlds that look nothing like the taxi, each given by a function from a state and an action to its outcomes."""

import math
from copy import copy
from functools import cache
from itertools import count, product

import gymnasium as gym
import numpy as np
from scipy import sparse

import alisp_py

STEPS = (0, 1), (1, 0), (0, -1), (-1, 0)


class Factored(gym.Env):
    """`outcomes(state, action)` lists (probability, state, reward, ended). `blur` is the rewards' deviation.

    It truncates its own episodes at the `limit`, which nothing declares.
    """

    def __init__(self, sizes, actions, starts, outcomes, blur=0, limit=None):
        self.observation_space, self.action_space = gym.spaces.MultiDiscrete(sizes), gym.spaces.Discrete(actions)
        self.starts, self.outcomes, self.blur, self.limit = list(starts), cache(outcomes), blur, limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = self.starts[int(self.np_random.random() * len(self.starts))], 0
        return np.array(self.state), {}

    def step(self, action):
        draw = self.np_random.random()
        for outcome in self.outcomes(self.state, int(action)):
            if (draw := draw - outcome[0]) < 0:
                break
        _, self.state, reward, ended = outcome
        self.steps += 1
        noise = self.blur and self.np_random.normal(0, self.blur)
        return np.array(self.state), reward + noise, ended, self.steps == self.limit, {}


def optimum(world, discount=1.0):
    """The best expected return, by value iteration on the world's true outcomes."""
    actions, states = world.action_space.n, list(world.starts)
    numbers, cells, rewards = {state: number for number, state in enumerate(states)}, [(0, 0, 0)], []
    for state in states:
        for action in range(actions):
            outcomes = world.outcomes(state, action)
            for chance, after, _, ended in outcomes:
                if not ended:
                    if after not in numbers:
                        numbers[after] = len(states)
                        states.append(after)
                    cells.append((chance, len(rewards), numbers[after]))
            rewards.append(sum(chance * reward for chance, _, reward, _ in outcomes))
    chances, rows, columns = zip(*cells, strict=True)
    moves, values = sparse.csr_array((chances, (rows, columns)), (len(rewards), len(states))), np.zeros(len(states))
    for _ in range(world.limit or 2000):
        values = (np.array(rewards) + discount * (moves @ values)).reshape(-1, actions).max(axis=1)
    return values[: len(world.starts)].mean()


def walk(cell, action, slip, size=5):
    """Where a move may lead on an open square grid whose cells are numbered row by row."""
    for chance, turn in (1 - slip, 0), (slip / 2, 1), (slip / 2, 3):
        dx, dy = STEPS[(action + turn) % 4]
        x, y = cell % size + dx, cell // size + dy
        if chance:
            yield chance, y * size + x if 0 <= x < size and 0 <= y < size else cell


def vault(slip=0.0, way_round=False, grip=1.0, cost=1, blur=0):
    """(cell, key, chest): a wall with a door that only the key opens; beyond it, open the right one of two chests."""
    wall = {2, 7, 17} if way_round else {2, 7, 17, 22}

    def outcomes(state, action):
        cell, key, chest = state
        if action < 4:
            blocked = wall if key else {*wall, 12}
            return [
                (p, (cell if to in blocked else to, key, chest), -cost, False) for p, to in walk(cell, action, slip)
            ]
        if cell == 0 and not key:
            return [(grip, (cell, 1, chest), -cost, False), (1 - grip, state, -cost, False)]
        return [(1, state, 30, True) if key and cell == (4, 9)[chest] else (1, state, -cost, False)]

    return Factored([25, 2, 2], 5, product([1, 5, 6, 10, 11, 15, 20], [0], [0, 1]), outcomes, blur)


def distracted(kind, **options):
    """The vault with a fourth variable that never matters: a die, a clock, a colour, the weather or a radio."""
    inner = vault(**options)

    def nexts(value, action):
        return {
            "die": [(0.25, face) for face in range(4)],
            "clock": [(1, (value + 1) % 4)],
            "colour": [(1, value)],
            "weather": [(0.97, value), (0.03, (value + 1) % 4)],
            "radio": [(1, (value + (action == 4)) % 4)],
        }[kind]

    def outcomes(state, action):
        pairs = product(inner.outcomes(state[:3], action), nexts(state[3], action))
        return [(p * q, (*after, value), reward, ended) for (p, after, reward, ended), (q, value) in pairs]

    return Factored([25, 2, 2, 4], 5, [(*start, value) for start in inner.starts for value in range(4)], outcomes)


def chute():
    """(place, parcel, address): two corridors joined by a one-way chute, so the lowest level has two regions."""

    def outcomes(state, action):
        place, parcel, address = state
        if action < 2:
            low = place // 6 * 6
            return [(1, (min(max(place + 2 * action - 1, low), low + 5), parcel, address), -1, False)]
        if place == 5:
            return [(1, (8, parcel, address), -1, False)]
        if place == (0, 3, None)[parcel]:
            return [(1, (place, 2, address), -1, False)]
        if place == 9:
            return [(1, (1, parcel, address), -8, False)] if parcel != 2 else [(1, state, -1, False)]
        return [(1, state, -1, parcel == 2 and place == (6, 11)[address])]

    return Factored([12, 3, 2], 3, product(range(6), [0, 1], [0, 1]), outcomes)


def lake(slip=2 / 3):
    """(x, y): FrozenLake, whose holes end the task with nothing."""

    def outcomes(state, action):
        moves = walk(4 * state[1] + state[0], action, slip, 4)
        return [(p, (to % 4, to // 4), int(to == 15), to in (5, 7, 11, 12, 15)) for p, to in moves]

    return Factored([4, 4], 4, [(0, 0)], outcomes)


def toll(slip=0.0):
    """(cell, rush, goal): the middle of the grid is dear in the rush hour, and nothing else tells the hours apart."""

    def outcomes(state, action):
        cell, rush, goal = state
        if action == 4:
            return [(1, state, -1, cell == (4, 24)[goal])]
        cost = 9 if rush and cell in (2, 7, 12) else 1
        return [(p, (to, rush, goal), -cost, False) for p, to in walk(cell, action, slip)]

    return Factored([25, 2, 2], 5, product([0, 5, 10], [0, 1], [0, 1]), outcomes)


def crossing():
    """(place, light): the light changes by itself, and to cross on red is dear."""

    def outcomes(state, action):
        place, light = state
        to = min(max(place + action - 1, 0), 7)
        reward = -20 if to == 4 != place and light == 0 else -1
        return [(1 / 3, (to, colour), reward, to == 7) for colour in range(3)]

    return Factored([8, 3], 3, product([0, 1], range(3)), outcomes)


def errands(slip=0.0, size=5):
    """(cell, and three flags): do an errand in each of three corners, in any order, and go home."""
    corners = size - 1, size * (size - 1), size * size - 1

    def outcomes(state, action):
        cell, *done = state
        if action < 4:
            return [(p, (to, *done), -1, False) for p, to in walk(cell, action, slip, size)]
        flags = [int(flag or cell == corner) for flag, corner in zip(done, corners, strict=True)]
        return [(1, (cell, *flags), -1, cell == 0 and all(done))]

    return Factored([size * size, 2, 2, 2], 5, [(cell, 0, 0, 0) for cell in range(size * size)], outcomes)


def pits(slip=0.1):
    """(cell, gem): fetch a gem and bring it home, past pits that end the task dearly."""

    def outcomes(state, action):
        cell, gem = state
        if action == 4:
            return [(1, state, 40, True) if gem and cell == 0 else (1, (cell, int(gem or cell == 24)), -1, False)]
        return [(p, (to, gem), -50 if to in (7, 12) else -1, to in (7, 12)) for p, to in walk(cell, action, slip)]

    return Factored([25, 2], 5, [(0, 0), (4, 0)], outcomes)


def interrupted(step, crash=False):
    """The errands, with Ctrl-C or a crash during one of its steps."""
    world, steps = errands(size=3), count(1)
    outcomes = world.outcomes

    def watched(state, action):
        if next(steps) == step:
            raise OSError("unplugged") if crash else KeyboardInterrupt
        return outcomes(state, action)

    world.outcomes = watched
    return world


def planted(sizes, actions, random, slip=0.0):
    """A hierarchy of random tables. Action 0 goes round the first variable, so that every exit can be reached.

    At each level, a few of the exits below change the next variable, one of them round a ring, and a few stay exits.
    The last exits end the task. Other moves are arbitrary: one-way, idle, dear, or dependent on a slower variable.
    """
    table = {((value,), 0): (((value + 1) % sizes[0],), -1) for value in range(sizes[0])}
    exits = list(product([(value,) for value in range(sizes[0])], range(1, actions)))
    for depth, size in enumerate(sizes[1:], 1):
        random.shuffle(exits)
        kept = random.randint(2, 3)
        for prefix, action in exits[kept:]:
            after = tuple(random.randrange(each) for each in sizes[:depth]) if random.random() < 0.6 else prefix
            table[prefix, action] = after, -random.randint(1, 3)
        (prefix, action), others = exits[0], exits[1:kept]
        table |= {((*prefix, value), action): ((*prefix, (value + 1) % size), -1) for value in range(size)}
        exits = [((*prefix, value), action) for prefix, action in others for value in range(size)]
    endings = {exit: random.randint(-10, 10) for exit in random.sample(exits, random.randint(1, 2))}

    def outcomes(state, action):
        if (state, action) in endings:
            return [(1, state, endings[state, action], True)]
        rules = (table[state[:n], action] for n in range(len(state) + 1) if (state[:n], action) in table)
        head, reward = next(rules, ((), -2))
        return [(1 - slip, head + state[len(head) :], reward, False), (slip, state, reward, False)]

    return Factored(sizes, actions, product(*map(range, sizes)), outcomes)


def chores(random, count=2, slip=0.0, grip=1.0, cost=0, fuel=0, extra=None, size=4):
    """Chores in random cells, each of which may need earlier ones; the last ends the task. The order is shuffled.

    Moves may slip and burn fuel, which a pump refills. A chore may fail, and an extra variable never matters.
    """
    pump, *cells = random.sample(range(size * size), count + 2)
    needs = [[earlier for earlier in range(chore) if random.random() < 0.5] for chore in range(count)]
    sizes = {"x": size, "y": size} | dict.fromkeys(range(count), 2) | ({"fuel": fuel + 1} if fuel else {})
    names = random.sample([*sizes, "extra"] if extra else list(sizes), len(sizes) + bool(extra))

    def changes(state, action):
        cell = state["y"] * size + state["x"]
        if action < 4 and state.get("fuel") == 0:
            return [(1, {}, -20 * cost, True)]
        if action < 4:
            burnt = {"fuel": state["fuel"] - 1} if fuel else {}
            return [
                (p, {"x": to % size, "y": to // size} | burnt, -cost, False) for p, to in walk(cell, action, slip, size)
            ]
        if cell == cells[-1] and all(state[chore] for chore in range(count)):
            return [(1, {}, 60 if cost else 1, True)]
        if cell in cells[:-1] and all(state[earlier] for earlier in needs[cells.index(cell)]):
            return [(grip, {cells.index(cell): 1}, -cost, False), (1 - grip, {}, -cost, False)]
        return [(1, {"fuel": fuel} if fuel and cell == pump else {}, -cost, False)]

    def outcomes(values, action):
        state = dict(zip(names, values, strict=True))
        throws = [{"extra": face} for face in range(3)] if extra == "die" else [{}]
        return [
            (chance / len(throws), tuple((state | changed | throw).values()), reward, ended)
            for chance, changed, reward, ended in changes(state, action)
            for throw in throws
            if chance
        ]

    firsts = {"x": range(size), "y": range(size), "fuel": [fuel], "extra": range(3)}
    starts = product(*(firsts.get(name, [0]) for name in names))
    return Factored([sizes.get(name, 3) for name in names], 5, starts, outcomes)


def quest(random, needs, size=7, slip=0.1, cost=1, prize=200, grip=1.0, spent=False, **options):
    """(x, y, and a flag for each token): a token needs the earlier ones that are listed for it, and may use them up.

    The shrine pays the prize for the tokens that are left at best. A gate next to the start pays a twentieth for none.
    """
    shrine, *cells = random.sample(range(2, size * size), len(needs) + 1)
    wanted = [token for token in range(len(needs)) if not (spent and any(token in each for each in needs))]

    def outcomes(state, action):
        x, y, *held = state
        cell = y * size + x
        if action < 4:
            return [(p, (to % size, to // size, *held), -cost, False) for p, to in walk(cell, action, slip, size)]
        if cell == 1 or (cell == shrine and all(held[token] for token in wanted)):
            return [(1, state, prize / 20 if cell == 1 else prize, True)]
        if cell in cells and all(held[earlier] for earlier in needs[cells.index(cell)]):
            held[cells.index(cell)] = 1
            for earlier in needs[cells.index(cell)]:
                held[earlier] = int(not spent)
        return [(grip, (x, y, *held), -cost, False), (1 - grip, state, -cost, False)]

    return Factored([size, size] + [2] * len(needs), 5, [(0,) * (2 + len(needs))], outcomes, **options)


def chain(length):
    """What each token of a quest needs: the one before it."""
    return [[token - 1] if token else [] for token in range(length)]


def market(random, prices, size=6, slip=0.1, cost=1, **options):
    """(x, y, and a flag for each good): the stall next to the start ends the task, and pays for what was gathered."""
    cells = random.sample(range(2, size * size), len(prices))

    def outcomes(state, action):
        x, y, *held = state
        cell = y * size + x
        if action < 4:
            return [(p, (to % size, to // size, *held), -cost, False) for p, to in walk(cell, action, slip, size)]
        if cell == 1:
            return [(1, state, float(np.dot(held, prices)), True)]
        return [(1, (x, y, *(int(has or cell == at) for has, at in zip(held, cells, strict=True))), -cost, False)]

    return Factored([size, size] + [2] * len(prices), 5, [(0,) * (2 + len(prices))], outcomes, **options)


def lights(parents=((), (), (0, 1), (), (2, 3))):
    """A switch toggles its light nine times in ten if its parents are on, and otherwise puts all out. The last pays."""

    def outcomes(state, action):
        if not all(state[parent] for parent in parents[action]):
            return [(1, (0,) * len(state), 0, False)]
        is_last = action == len(state) - 1
        after = (*state[:action], 1 - state[action], *state[action + 1 :])
        return [(0.9, after, int(is_last), is_last), (0.1, state, 0, False)]

    return Factored([2] * len(parents), len(parents), [(0,) * len(parents)], outcomes)


def moving_key(size=5):
    """(x, y, key's x, key's y, key): take a key that lies anywhere, and use it in the corner."""

    def outcomes(state, action):
        x, y, *rest = state
        if action < 4:
            return [(p, (to % size, to // size, *rest), -1, False) for p, to in walk(y * size + x, action, 0, size)]
        return [(1, (*state[:4], int(rest[2] or [x, y] == rest[:2])), -1, bool(rest[2]) and x == y == 0)]

    return Factored([size] * 4 + [2], 5, product(*[range(size)] * 4, [0]), outcomes)


def sighted(size=4):
    """The moving key, with a last variable that tells only in which quarter the key lies from here."""
    inner = moving_key(size)

    def seen(state):
        return (*state, int(state[2] < state[0]) + 2 * int(state[3] < state[1]))

    def outcomes(state, action):
        return [(chance, seen(after), *rest) for chance, after, *rest in inner.outcomes(state[:-1], action)]

    return Factored([size] * 4 + [2, 4], 5, map(seen, inner.starts), outcomes)


def free_rooms():
    """(cell, room): a row of three rooms with a door in the middle of each wall. Only the far corner pays."""

    def outcomes(state, action):
        cell, room = state
        if (cell, action) == (14, 1) and room < 2:
            return [(1, (10, room + 1), 0, False)]
        if (cell, action) == (10, 3) and room > 0:
            return [(1, (14, room - 1), 0, False)]
        return [(p, (to, room), int((to, room) == (24, 2)), (to, room) == (24, 2)) for p, to in walk(cell, action, 0)]

    return Factored([25, 3], 4, product(range(24), range(3)), outcomes)


class Published(gym.Env):
    """A factored world with its state packed into one integer, and its model published as the toy-text ones do."""

    def __init__(self, world):
        self.world, sizes = world, world.observation_space.nvec.tolist()
        self.numbers = {state: number for number, state in enumerate(product(*map(range, sizes)))}
        self.observation_space, self.action_space = gym.spaces.Discrete(len(self.numbers)), world.action_space
        self.initial_state_distrib = np.array([state in world.starts for state in self.numbers]) / len(world.starts)
        self.P = {
            number: {
                action: [(p, self.numbers[after], *rest) for p, after, *rest in world.outcomes(state, action)]
                for action in range(self.action_space.n)
            }
            for state, number in self.numbers.items()
        }
        digits = [f"(mod (floor (obs) {math.prod(sizes[index + 1 :])}) {size})" for index, size in enumerate(sizes)]
        features = [f"(deffeature v{index} {digit})" for index, digit in enumerate(digits)]
        self.text = "\n".join([*features, f"(defstate {' '.join(f'v{index}' for index in range(len(sizes)))})"])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.world.reset(seed=seed)
        self.s = self.numbers[self.world.state]
        return self.s, {}

    def step(self, action):
        _, *rest = self.world.step(action)
        self.s = self.numbers[self.world.state]
        return self.s, *rest


def earned(found, world):
    """The mean return of what was found, in episodes without the noise in the rewards."""
    exact = copy(world)
    exact.blur = 0
    program = alisp_py.loads(found.text, env=lambda: copy(exact), episode_limit=world.limit or 300)
    return program.run(found.policy, episodes=200, seed=0).mean


def program_for(world, **options):
    """The world as a program whose variables are v0, v1 and so on, and whose policies have exact values."""
    return alisp_py.loads(Published(world).text, env=lambda: Published(copy(world)), **options)
