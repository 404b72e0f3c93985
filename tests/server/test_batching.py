import asyncio

from recsys.server.routes import Batcher


def test_a_key_is_one_call_and_a_failure_reaches_only_its_own_request():
    batcher, calls = Batcher(), []

    def inverses(numbers):
        calls.append([*numbers])
        return [1 / number for number in numbers]

    async def ask(*pairs):
        asked = (batcher.result(key, number, inverses) for key, number in pairs)
        return await asyncio.gather(*asked, return_exceptions=True)

    assert asyncio.run(ask(("a", 1), ("b", 2), ("a", 4))) == [1, 0.5, 0.25]
    assert calls == [[1, 4], [2]]
    good, bad = asyncio.run(ask(("a", 2), ("a", 0)))
    assert good == 0.5 and isinstance(bad, ZeroDivisionError)
