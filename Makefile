# Options: DATA=dir (or LOW=dir FULL=dir)  BUDGET=smoke|quick|standard|paper  RECIPE=paper|stable  OUT=dir
#          SEED=n  SEEDS=count  KERNEL=B30  THICKNESS=mm  STRATEGY=mirrored  SET="name=value ..."  TEST_SLICES=all|n
#          BASELINES=all  VGG=name|file  PREDICTIONS=name=dir  FIGURE_SLICE=patient:n  FIGURE_REGION=row,column,side
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
READY := .venv/.ready

# Values reach the shell as single-quoted text, whatever they hold.
option = $(if $(value $(2)),--$(1)='$(subst ','\'',$(value $(2)))')
OPTIONS = $(strip $(call option,budget,BUDGET) $(call option,recipe,RECIPE) $(call option,seed,SEED) \
	$(call option,seeds,SEEDS) $(call option,strategy,STRATEGY) $(call option,kernel,KERNEL) \
	$(call option,thickness,THICKNESS) $(call option,set,SET) $(call option,baselines,BASELINES) \
	$(call option,test-slices,TEST_SLICES) \
	$(call option,figure-slice,FIGURE_SLICE) $(call option,figure-region,FIGURE_REGION)) \
	$(call option,vgg,VGG) $(call option,predictions,PREDICTIONS) $(call option,data,DATA) \
	$(call option,low,LOW) $(call option,full,FULL) $(call option,out,OUT)
unexport DATA LOW FULL OUT ZIPS VGG PREDICTIONS

EXPERIMENTS := reproduce-mayo table1 table2 gusl-benchmark cardiac simulation checkpoint-choice \
	ablation ablation-no-wavelet ablation-no-identity ablation-data-size
.PHONY: help setup test data bench $(EXPERIMENTS)
.NOTPARALLEL:

help:
	@echo "make setup [GPU=1] | test | data [ANATOMY=abdomen PATIENTS=n ZIPS=path] | bench [LARGE=1]"
	@echo "make $(EXPERIMENTS)" | sed 's/ / | /2g' | fold -sw 110
	@sed -n '1,3s/^# //p' Makefile

check_python = $(1) -V | grep -qF ' $(PYTHON_VERSION).' || { echo 'ldct needs Python $(PYTHON_VERSION): $(2)' >&2; exit 1; }

$(READY): requirements.txt pyproject.toml .python-version
	@$(call check_python,$(PYTHON),install it or give PYTHON=...)
	@$(if $(wildcard .venv/pyvenv.cfg),$(call check_python,$(BIN)/python,remove .venv which has another))
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[test]'
	@touch $@

setup: $(READY)
	$(if $(filter 1,$(GPU)),$(BIN)/pip install --editable '.[gpu]')

# The tests' processes share the cores, so a thread that spins while it waits holds up another.
test: export OMP_WAIT_POLICY = passive
test: export OPENBLAS_NUM_THREADS = 1
test: export TF_NUM_INTRAOP_THREADS = 1
test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

data: $(READY)
	$(if $(value ZIPS),,$(BIN)/pip install --quiet 'idc-index>=0.13')
	$(BIN)/python -m data_prep.download $(call option,anatomy,ANATOMY) $(call option,patients,PATIENTS) $(call option,zips,ZIPS)

bench: $(READY)
	$(BIN)/python experiments/speed/bench.py $(call option,data,DATA) $(call option,out,OUT) $(if $(filter 1,$(LARGE)),--large)

$(EXPERIMENTS): $(READY)
	$(BIN)/python experiments/$(subst -,_,$@).py $(OPTIONS)
