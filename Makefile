# The everyday commands; CMake does the building. docs/development.md describes each target.

BUILD ?= build
SANITIZE_BUILD ?= $(BUILD)-sanitize
GRAPHS ?= 1000 50000
PROGRAMS ?= 1000 2000
FUZZ_BUILD ?= $(BUILD)-fuzz
FUZZ_SECONDS ?= 600
PREFIX ?= /usr/local
KIT ?= $(BUILD)/gpu-kit.tar.gz
JOBS ?= $(shell nproc)

export FERRULE_BUILD = $(abspath $(BUILD))
MAKEFLAGS += --no-print-directory

# Expanded by the recipe's shell, so only the targets that use the environment install it.
WITH_PYTHON = environment=$$(tools/python-env) && "$$environment/bin/python"
WITH_MLIR_TOOLS = mlir_tools=$$(tools/mlir-tools) && export PYTHONPATH=$$mlir_tools && $(WITH_PYTHON)
WITH_PACKAGE = export PYTHONPATH=$(FERRULE_BUILD)/python && $(WITH_PYTHON)
C_FILES = $(sort $(shell find bench examples fuzz include python src tests -name '*.[ch]'))
C_FLAGS = -std=c11 -O2 -Wall -Wextra -Wshadow -Wvla -Werror

.PHONY: all product setup demo test lint format conformance bench bench-peers routes zoo examples clean
.PHONY: install test-wheel generation aarch64 bench-python
.PHONY: opencl gpu-code gpu-graphs gpu-kit unpacked-kit test-gpu bench-gpu
.PHONY: bench-parameters
.PHONY: scale fuzz fuzz-graphs fuzz-programs fuzz-readers fuzz-damage kept-files

all: product $(BUILD)/embed

product: $(BUILD)/build.ninja
	@cmake --build $(BUILD) --parallel $(JOBS)

# Built as a user's program would be: from the public headers and the runtime library.
$(BUILD)/embed: examples/embed.c $(wildcard include/ferrule/*.h) | product
	$(CC) $(C_FLAGS) -Iinclude $< -L$(BUILD) -lferrule_runtime -Wl,-rpath,'$$ORIGIN' -o $@

$(BUILD)/build.ninja:
	cmake -S . -B $(@D) -G Ninja

$(SANITIZE_BUILD)/build.ninja:
	cmake -S . -B $(@D) -G Ninja -DFERRULE_SANITIZE=ON

$(FUZZ_BUILD)/build.ninja:
	cmake -S . -B $(@D) -G Ninja -DFERRULE_FUZZ=ON -DCMAKE_C_COMPILER=clang-19 -DFERRULE_WERROR=OFF

install: product
	@cmake --install $(BUILD) --prefix $(PREFIX) --strip

setup:
	@tools/setup

demo: all
	@python3 -m examples.digits.demo

test: all $(SANITIZE_BUILD)/build.ninja
	@cmake --build $(SANITIZE_BUILD) --parallel $(JOBS) --target unit_tests
	@cmake --build $(BUILD) --parallel $(JOBS) --target planted mock_cuda mock_hip
	@$(WITH_PYTHON) -m tools.run_tests $(SANITIZE_BUILD) $(PYTEST_ARGS)

fuzz: fuzz-graphs fuzz-programs fuzz-readers fuzz-damage

fuzz-graphs: product
	@cmake --build $(BUILD) --parallel $(JOBS) --target random_graph_test
	@$(BUILD)/random_graph_test $(GRAPHS) > $(BUILD)/random_graphs.log
	@tail -n 5 $(BUILD)/random_graphs.log

fuzz-programs: product
	@mlir_tools=$$(tools/mlir-tools) && export PYTHONPATH=$(FERRULE_BUILD)/python:$$mlir_tools && \
		$(WITH_PYTHON) -m conformance.random_programs $(PROGRAMS)

scale: product
	@$(WITH_PYTHON) -m bench.scale $(SCALE_ARGS)

fuzz-readers: product $(FUZZ_BUILD)/build.ninja
	@cmake --build $(FUZZ_BUILD) --parallel $(JOBS) --target fuzz_readers
	@$(WITH_PYTHON) -m fuzz $(READERS) --seconds $(FUZZ_SECONDS) --jobs $(JOBS) \
		--build $(BUILD) --fuzz-build $(FUZZ_BUILD)

fuzz-damage: product
	@$(WITH_PYTHON) -m fuzz.damage --build $(BUILD) $(DAMAGE_ARGS)

kept-files: product
	@$(WITH_PACKAGE) -m tools.keep_files

test-wheel:
	@$(WITH_PYTHON) -m pytest -s tests/wheel_checks.py $(PYTEST_ARGS)

generation: product
	@$(WITH_PYTHON) -m pytest tests/generation_checks.py $(PYTEST_ARGS)

aarch64: product
	@python3 -m tools.aarch64 $(CASES)

lint: $(BUILD)/build.ninja
	python3 -m tools.check_layers
	@clang-format-19 --dry-run --Werror $(C_FILES)
	$(WITH_PYTHON) -m ruff check .
	$(WITH_PYTHON) -m ruff format --check .
	$(WITH_PYTHON) -m mypy
	@cmake --build $(BUILD) --target build.ninja # lists new files for clang-tidy
	@tools/clang-tidy-all $(BUILD) $(JOBS) $(filter %.c,$(C_FILES))

format:
	@clang-format-19 -i $(C_FILES)
	$(WITH_PYTHON) -m ruff check --select I --fix .
	$(WITH_PYTHON) -m ruff format .

conformance: all
	@$(WITH_PYTHON) -m conformance $(CONFORMANCE_ARGS)

# Built for this very machine, since it measures this machine.
$(BUILD)/machine_limits: bench/machine_limits.c
	@mkdir -p $(@D)
	$(CC) $(C_FLAGS) -march=native -ffp-contract=fast -pthread $< -o $@

bench: all $(BUILD)/machine_limits
	@$(WITH_MLIR_TOOLS) -m bench $(MODELS) $(BENCH_ARGS)

bench-peers:
	@$(WITH_MLIR_TOOLS) -m bench.artefacts $(MODELS) $(BENCH_ARGS)

.PHONY: bench-decode perplexity
bench-decode: all $(BUILD)/machine_limits
	@$(WITH_PACKAGE) -m bench.decode $(BENCH_ARGS)

perplexity: all
	@$(WITH_PACKAGE) -m bench.decode.perplexity $(BENCH_ARGS)

bench-parameters: all
	@$(WITH_PYTHON) -m bench.outside_weights --command=$(BUILD)/ferrule $(BENCH_ARGS)

bench-python: all
	@$(WITH_PACKAGE) -m bench.python_costs $(BENCH_ARGS)

gpu-code: product
	@$(WITH_PYTHON) -m tools.gpu_code $(MODELS) $(GPU_CODE_ARGS)

GPU_GRAPHS ?= 0 500
gpu-graphs: product
	@cmake --build $(BUILD) --parallel $(JOBS) --target random_graph_test
	@for gpu in gfx942 gfx1100 sm_90; do \
		POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable $(BUILD)/random_graph_test --quick \
			--target=opencl:$$gpu $(GPU_GRAPHS) > $(BUILD)/$$gpu-graphs.log || exit; \
		tail -n 1 $(BUILD)/$$gpu-graphs.log; \
	done

OPENCL_MODELS = vit opt125m gpt2 resnet50 raft_int8
opencl: product
	$(BUILD)/ferrule test --device=opencl "$${FERRULE_TEST_DATA:?}/cases"
	@$(WITH_PYTHON) -m conformance --suites corpus --device=opencl
	@$(WITH_PYTHON) -m bench.export $(OPENCL_MODELS)
	@folder=$$($(WITH_PYTHON) -c 'from bench import cases; print(cases.models_folder())') && \
		$(BUILD)/ferrule test --device=opencl $(OPENCL_MODELS:%="$$folder"/%)

gpu-kit: product
	@$(WITH_PYTHON) -m bench.gpu.kit $(KIT) $(KIT_ARGS)

# A GPU's host cannot build, so a kit that is there is used as it is.
unpacked-kit:
	@test -f $(KIT) || $(MAKE) gpu-kit
	@rm -rf $(BUILD)/gpu-kit && mkdir -p $(BUILD) && tar -xzf $(KIT) -C $(BUILD)

test-gpu: unpacked-kit
	@$(BUILD)/gpu-kit/test.sh '$(DEVICE)' $(TEST_ARGS)

bench-gpu: unpacked-kit
	@cd $(BUILD)/gpu-kit && python3 -m bench.gpu $(DEVICE:%=--device=%) $(BENCH_ARGS)

routes: all
	@$(WITH_MLIR_TOOLS) -m bench.routes --models $(MODELS) --routes $(ROUTES) $(ROUTES_ARGS)

zoo: all
	@$(WITH_PYTHON) -m zoo --models $(MODELS) --routes $(ROUTES) $(ZOO_ARGS)

examples: all
	@$(WITH_PACKAGE) -m examples.stream_text --check
	@$(WITH_PACKAGE) -m examples.label_picture --check

clean:
	rm -rf $(BUILD) $(SANITIZE_BUILD) $(FUZZ_BUILD)
