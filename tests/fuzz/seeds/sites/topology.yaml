- topology: flat
  flat: true
- topology: fabric
  cluster_default: true
  tree:
    switches:
      - {switch: top, children: "s[1-2]"}
      - {switch: s1, nodes: "c[1-2]"}
      - {switch: s2, nodes: "g[1-2]"}
