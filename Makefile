PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LIBRARY_TESTS := tests/test_adapters.py tests/test_more_models.py tests/test_model_files.py tests/test_tables.py

.PHONY: demo test lint bench test-oldest test-newest chromium nginx

demo: $(VENV)/demo.installed
	$(BIN)/treeexplore demo $(ARGS)

test: $(VENV)/dev.installed chromium nginx
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/dev.installed js/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	cd js && npm run --silent check

bench: $(VENV)/bench.installed chromium
	$(BIN)/python -m benchmarks $(ARGS)

# The adapters on the oldest and on the newest model libraries. The newest need Python 3.12+.
test-oldest: LIBRARIES = xgboost-cpu==2.1.4 lightgbm==4.5.0 scikit-learn==1.5.2 "numpy==2.0.*" "pandas==2.2.*"
test-newest: LIBRARIES = xgboost-cpu
test-oldest test-newest:
	$(PYTHON) -m venv --clear $(VENV)/$@
	$(VENV)/$@/bin/pip install --quiet -e ".[lightgbm,sklearn,catboost]" \
		hypothesis polars pyarrow pytest $(LIBRARIES)
	$(VENV)/$@/bin/pytest $(LIBRARY_TESTS) $(ARGS)

# Uses the one on PATH. Otherwise installs Debian's (as root), or else Playwright's own.
chromium: $(VENV)/dev.installed
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release \
			&& apt-get update -qq && apt-get install -y -qq chromium; } \
		|| $(BIN)/playwright install --with-deps chromium

# For the test of Voila behind a proxy. Installs Debian's (as root) if there is none.
nginx:
	@PATH="$$PATH:/usr/sbin" command -v nginx \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq nginx-light; } \
		|| { echo "The tests need nginx. Install it with your package manager."; exit 1; }

$(VENV)/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[$*]"
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

js/node_modules: js/package.json
	cd js && npm install --no-package-lock --no-audit --no-fund
	touch $@
