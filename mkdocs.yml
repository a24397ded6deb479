site_name: gangsched
site_description: All-or-nothing gang scheduling and watch fan-out for large training clusters
site_dir: build/site
use_directory_urls: false  # So that links also work when the pages are opened from disk.

# A broken link or anchor, or a page that is missing from the navigation, fails the build.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

exclude_docs: |
  /api_extension.py
  __pycache__/
  build/
  target/
  *.so

theme:
  name: material
  font: false  # The site loads nothing from another host.
  features: [navigation.tabs, navigation.footer, content.code.copy, search.highlight]
extra_css: [style.css]

markdown_extensions:
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search: {separator: '[\s\-.,:()]+'}
  - mkdocstrings:
      handlers:
        python:
          options:
            # Some classes are compiled and some names are imported lazily, so read the objects and not the source.
            force_inspection: true
            extensions: [docs/api_extension.py]
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              # Compiled methods have no annotations, and compiled classes have no signature.
              warn_missing_types: false
              warn_unknown_params: false
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Replay your job log: guides/replay-a-log.md
      - Model your Slurm site: guides/model-your-site.md
      - Compare scheduling rules: guides/compare-rules.md
      - Simulate failures: guides/simulate-failures.md
      - Make reports and plots: guides/reports.md
      - Place gangs on a cluster: guides/place-gangs.md
      - Write a placement policy: guides/write-a-policy.md
      - Test an idea: guides/test-an-idea.md
      - Gate a policy in CI: guides/gate-a-policy.md
      - Drive a scheduler: guides/drive-a-scheduler.md
      - Embed it in a program: guides/embed.md
      - Schedule pods on Kubernetes: guides/kubernetes.md
      - Estimate watch traffic: guides/watch-traffic.md
      - Plan for growth: guides/plan-for-growth.md
  - Concepts:
      - Placement: concepts/placement.md
      - Scheduling: concepts/scheduling.md
      - Replays: concepts/replays.md
      - Watch fan-out: concepts/fanout.md
      - Alternatives: concepts/alternatives.md
  - Reference:
      - Python API:
          - Clusters and gangs: reference/api/clusters.md
          - Scheduler: reference/api/scheduler.md
          - Replays: reference/api/replays.md
          - Reading and saving: reference/api/files.md
          - Fan-out and capacity: reference/api/fanout.md
          - Reports and plots: reference/api/plot.md
          - Testing: reference/api/testing.md
      - Commands: reference/commands.md
      - C library: reference/library.md
      - C API: reference/c-api.md
      - File formats:
          - All input files: reference/files.md
          - Job logs: reference/job-logs.md
          - Fault logs: reference/fault-logs.md
          - Cluster files: reference/cluster-files.md
          - Slurm sites: reference/sites.md
          - Service files: reference/service-files.md
          - Saved state: reference/saved-state.md
          - The journal: reference/journal.md
      - Details:
          - Clusters and gangs: reference/clusters.md
          - Placement policies: reference/policies.md
          - Traces and results: reference/replays.md
          - Comparisons and reports: reference/comparisons.md
          - Kubernetes: reference/kubernetes.md
          - Fan-out model: reference/fanout.md
          - Watches and audit logs: reference/watches.md
          - Storm model: reference/storms.md
          - Capacity model: reference/capacity.md
      - Limits and guarantees: reference/limits.md
  - Benchmarks: benchmarks.md
  - Development:
      - Contributing: contributing.md
      - Architecture: architecture.md
