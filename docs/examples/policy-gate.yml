# A GitHub Actions workflow. It fails a pull request that makes policy.py wait longer or run slower.
name: policy
on: pull_request
jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      REPLAY: --generate 7 --nodes 256 --topology rack=16 --near rack --seeds 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.base_ref }}
          path: base
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt  # It names gangsched.
      - name: Measure the base branch
        run: |
          gangsched compare $REPLAY --policy base/policy.py:score --save waits.json
          gangsched bench --policy base/policy.py:score --save speed.json
      - name: Judge this change
        run: |
          gangsched compare $REPLAY --policy policy.py:score --against waits.json \
            --fail-if "mean_wait>+5%" --fail-if "utilization<-1%" --markdown "$GITHUB_STEP_SUMMARY" --junit waits.xml
          gangsched bench --policy policy.py:score --against speed.json --fail-if "ratio>+25%" --junit speed.xml
