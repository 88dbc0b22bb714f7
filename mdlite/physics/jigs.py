"""Springs and motors. A motor's load, a torque or a force, acts along the gradient of one coordinate of its atoms."""

import math

from mdlite.formula import Number, Vector, atan2, nearest, select

RESPONSE_STEPS = 25  # the time constant with which a motor reaches its set speed
TURN = 6.28125, math.tau - 6.28125  # in two parts, of which the first is exact in single precision


def spring(separation: Vector, stiffness: Number, length: Number) -> tuple[Number, Vector]:
    """k (r - length)^2 / 2, and the force on the end that `separation` points to."""
    distance = separation.length()
    slack = select(distance > 0, length / distance, 0.0)
    return stiffness * (distance - length) ** 2 / 2, separation * (stiffness * (slack - 1))


def spring_to_circle(arm: Vector, axis: Vector, radius: Number, stiffness: Number) -> tuple[Number, Vector]:
    """A spring to the nearest point of a circle. `arm` starts at its centre, and `axis` is its unit normal."""
    height = arm.dot(axis)
    energy, force = spring(arm - axis * height, stiffness, radius)
    return energy + stiffness * height**2 / 2, force - axis * (stiffness * height)


def angle_gradient(cosine: Number, sine: Number, cosine_gradient: Vector, sine_gradient: Vector) -> Vector:
    """The gradient of atan2(sine, cosine)."""
    return (sine_gradient * cosine - cosine_gradient * sine) / (cosine * cosine + sine * sine)


def turning_rate(cosine: Number, sine: Number, cosine_rate: Number, sine_rate: Number, time: Number) -> Number:
    """The mean rate of atan2(sine, cosine) while they change steadily for `time`, which may be negative."""
    along = cosine * (cosine + cosine_rate * time) + sine * (sine + sine_rate * time)
    return atan2((cosine * sine_rate - sine * cosine_rate) * time, along) / time


def turn_between(earlier: Number, later: Number) -> list[Number]:
    """The shortest turn between two angles, as terms that a precise sum takes without rounding."""
    turns = nearest((earlier - later) / math.tau)
    return [later, turns * TURN[0], -earlier, turns * TURN[1]]


def servo(lag: Number, missing_speed: Number, acceleration: Number, response_time: Number) -> Number:
    """The load over the inertia that holds a set speed.

    It cancels the `acceleration` that other forces give, so the critical damping of what is left cools nothing.
    """
    return (lag / response_time + 2 * missing_speed) / response_time - acceleration
