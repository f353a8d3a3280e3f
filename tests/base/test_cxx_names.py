"""The parts of C++ names: return type | scope | function | template arguments | parameters."""
import random

import pytest

from support.commands import run

NAMES = [
    "||||",
    "||main||",
    "||solver_mp_step_||",
    "||step||(int)",
    "void |ns::|axpy|<float>|(float*)",
    "|ns::Grid<std::pair<int, int> >::|sweep||(std::function<void (int)>) const &&",
    "unsigned long ||count|<std::vector<int, std::allocator<int> > >|(int (*)(char))",
    "std::enable_if<(3)<(4), void>::type ||fill|<3>|()",
    "void ||pick|<((3)>(4)), (char)60>|()",
    "||step||(int) [clone ._omp_fn.0] [clone .cold]",
    "|ns::|name[abi:cxx11]||()",
    # Anonymous namespaces
    "|(anonymous namespace)::|step||(int)",
    "|ns::(anonymous namespace)::|step||",
    "void |(anonymous namespace)::|run|<(anonymous namespace)::Op>|((anonymous namespace)::Op)",
    # Lambdas
    "|main::{lambda(int, char)#1}::|operator()||(int, char) const",
    "auto |A::f(int) const::{lambda(auto:1)#2}::|operator()|<int>|(int) const",
    "void |Kokkos::|launch|<main::{lambda(int)#1}>|(main::{lambda(int)#1})",
    "|main::|{lambda(int)#1}||",
    # Operators
    "||operator()||",
    "|A::|operator[]||(int)",
    "|A::|operator<||(A const&)",
    "|A::|operator>>||(int)",
    "|A::|operator->||()",
    "|A::|operator<=>||(A const&) const",
    "bool ||operator<| <int>|(B<int>, B<int>)",
    "bool ||operator>|<int>|(B<int>, B<int>)",
    "S& |ns::|operator<<| <char>|(S&, char)",
    "void ||apply|<&A::operator<, 2>|()",
    "||operator new[]||(unsigned long)",
    "|A::|operator unsigned int||() const",
    "|A::|operator std::vector<int>||()",
    "void ||my_operator|<int>|()",
    "|A::|~A||()",
    # Labels and damage
    "copy ||(host to device)||",
    "||(idle)||",
    "||<unknown>||",
    "||step)||",
    "||step(||",
]


def split(build, names):
    return run(build.path / "tests/base/split_name", *names).stdout.splitlines()


@pytest.mark.parametrize("parts", NAMES)
def test_hard_names(build, parts):
    assert split(build, [parts.replace("|", "")]) == [parts]


def test_the_parts_of_any_text_make_up_that_text(build):
    chance = random.Random(1)
    pieces = [*"()<>[]{} :&a", "::", "operator", " const", " [clone "]
    names = ["".join(chance.choices(pieces, k=chance.randrange(12))) for _ in range(5000)]
    assert [parts.replace("|", "") for parts in split(build, names)] == names
