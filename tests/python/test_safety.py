"""Whatever a Python program does, it gets an exception and not a crash."""

import gc

import pytest

import copse


def test_a_value_keeps_alive_all_that_it_needs():
    def make():
        layer = copse.Linear(copse.ParameterSet(), "layer", 2, 2)
        return copse.cell(layer)(copse.Graph(copse.Executor()).input([0, 0])), layer.bias.value()

    y, expected = make()
    gc.collect()
    assert (y.value() == expected).all()


def test_stale_values_raise(executor, graph):
    cleared, escaped = graph.input([1]), []
    graph.clear()
    with copse.Graph(executor) as inner:
        closed = inner.input([1])
    copse.cell(lambda x: escaped.append(x) or x)(graph.input([1]))
    for stale in (cleared, closed, escaped[0]):
        for use in (copse.Expr.value, copse.Expr.backward, copse.tanh, lambda x: x.shape):
            with pytest.raises(copse.Error, match="stale"):
                use(stale)
        assert "stale" in repr(stale)
    with pytest.raises(copse.Error, match="another graph"):
        graph.input([1]) + copse.Graph(executor).input([1])


def test_any_function_survives_any_arguments(run_script, tmp_path):
    printed = run_script(f"""
        import os, random, warnings
        os.chdir({str(tmp_path)!r})
        warnings.simplefilter("ignore")
        random.seed(1)
        executor, looped = copse.Executor(threads=1, memory_limit=1 << 24), []
        looped.append(looped)
        def fresh():
            graph, parameters = copse.Graph(executor), copse.ParameterSet()
            x, m = graph.input([1, 2]), graph.input([[1, 2], [3, 4]])
            return [
                None, True, 0, 1, 2, -1, 3, 1 << 40, -(1 << 70), 0.5, float("nan"),
                "", "a", "\\udc80", executor.profile(),
                (), [0, 1], (2, 2), [-1, 0], looped, {{}}, np.ones(2), executor, graph, parameters,
                x, x, x, m, m, [x, x], (x, x), graph.indices([1, 0]), graph.index(1), x > 1,
                parameters.add("w", (2, 2), copse.init.glorot()), copse.cell(abs), copse.Sgd(),
                copse.Tree.from_parents([-1, 0]), copse.Expr.__new__(copse.Expr),
            ]
        functions = [f for name, f in vars(copse).items() if callable(f) and name[0] != "_"]
        successes = 0
        for _ in range(150):
            pool = fresh()
            for _ in range(1500):
                function = random.choice(functions)
                if random.random() < 0.4:
                    owner = random.choice(pool)
                    if not type(owner).__module__.startswith("copse"):
                        continue
                    names = [n for n in vars(type(owner)) if n[:2] == "__" or n[0] != "_"]
                    name = random.choice(names)
                    function = lambda *a: getattr(owner, name)(*a)
                arguments = random.choices(pool, k=random.randrange(5))
                if function is copse.for_each_sample or function is copse.Executor:
                    continue
                try:
                    result = function(*arguments)
                    if isinstance(result, copse.Expr):
                        copse.sum(result).backward()
                    if type(result).__module__.startswith("copse"):
                        pool.append(result)
                    successes += 1
                except Exception:
                    pass
        print(successes)
    """)
    assert int(printed) > 2000


def test_threads_may_share_anything(run_script):
    printed = run_script("""
        import sys, threading
        sys.setswitchinterval(1e-5)
        executor, parameters = copse.Executor(), copse.ParameterSet()
        table = copse.Embedding(parameters, "table", 500, 64)
        layer = copse.Linear(parameters, "layer", 64, 64)
        optimizer = copse.Optimizer(executor, parameters, copse.Adam())
        cell = copse.cell(lambda x: copse.tanh(layer(x)))
        shared, steps, refusals = copse.Graph(executor), [], set()
        def work(seed):
            for i in range(400):
                graph = shared if i % 2 else copse.Graph(executor)
                try:
                    copse.sum(cell(table(graph, list(range(seed, 2 + seed + i % 300))))).backward()
                    steps.append(optimizer.step())
                    layer.weight.assign(layer.weight.value())
                    if i % 7 == 0:
                        graph.clear()
                        copse.Kfac(executor, parameters)
                except copse.Error as error:
                    refusals.add(str(error))
        threads = [threading.Thread(target=work, args=(seed,)) for seed in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        print(len(steps) > 0, len(refusals) > 0)
    """)
    assert printed.split() == ["True", "True"]


LONG_EVALUATION = """
    import os, signal, threading, time
    executor, parameters = copse.Executor(threads=1), copse.ParameterSet()
    layer, graph = copse.Linear(parameters, "layer", 2000, 2000), copse.Graph(executor)
    y = x = graph.input(np.ones((100, 2000)))
    for _ in range(100_000):  # Many minutes of work.
        y = copse.tanh(layer(y))
"""


def test_ctrl_c_ends_an_evaluation_during_which_other_threads_run(run_script):
    printed = run_script(
        LONG_EVALUATION
        + """
    def interrupt():
        while "busy" not in repr(x):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        graph.infer([y])
    except KeyboardInterrupt:
        print(copse.sum(x).item())
    """
    )
    assert printed == "200000.0\n"


def test_the_program_may_end_while_a_daemon_thread_evaluates(run_script):
    script = """
    threading.Thread(target=graph.infer, args=([y],), daemon=True).start()
    while "busy" not in repr(x):
        time.sleep(0.01)
    class Slow:
        def __del__(self, sleep=time.sleep):
            sleep(0.5)
    keeps_the_exit_waiting = Slow()
    print("bye")
    """
    assert run_script(LONG_EVALUATION + script) == "bye\n"
