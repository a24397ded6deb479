import gzip

import pytest

import gangsched as gs
from gangsched.formats.slurm._hostlist import expand
from tests.support.samples import sample

SCONTROL = """\
NodeName=g1 Arch=x86_64 CoresPerSocket=4
   CPUAlloc=2 CPUTot=8
   ActiveFeatures=ib
   Gres=gpu:a100:4(S:0,1)
   OS=Linux 5.15 #1 SMP
   RealMemory=2048 AllocMem=512
   State=MIXED
   Partitions=main,long
   CfgTRES=cpu=8,mem=2G,billing=9,gres/gpu=4,gres/gpu:a100=4
   AllocTRES=cpu=2,mem=0.50G,gres/gpu=1,gres/gpu:a100=1
   Comment=was NodeName=g0 State=DOWN

NodeName=g2 CPUAlloc=0 CPUTot=8
   Gres=gpu:2 RealMemory=2048 State=IDLE
   AllocTRES=
"""
TOPOLOGY = """\
# Two tiers
switchname=top Switches=s[1-2] LinkSpeed=9
SwitchName=s1 Nodes=g1,\\
g3  # g3 is new
SwitchName=s2 Nodes=g2
"""


@pytest.fixture
def read(tmp_path):
    def run(*contents):
        paths = [tmp_path / f"file{i}" for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        cluster = gs.read_cluster(*paths)
        cluster.check()
        return cluster

    return run


def nodes_of(cluster):
    return [cluster.node(index) for index in cluster.nodes]


@pytest.mark.parametrize(
    "content",
    [
        '[[pools]]\nname="a"\ncount=3\nresources={gpu=8,cpu=1.5}\nlabels={zone="no"}\ntopology={rack=2}',
        '[topology]\nrack=2\n[pools.a]\ncount=3\ngpu=8\ncpu="1500m"\nlabels.zone="no"',
        "x-base: &b {gpu: 8, cpu: 1.5}\npools:\n- {<<: *b, name: a, count: 3, labels: {zone: no}, topology: {rack: 2}}",
        '[{"Name":"a","names":"a-[0-2]","gpus":8,"cpu":1.5,"labels":{"zone":"no"},"topology":{"rack":2}}]',
    ],
)
@pytest.mark.parametrize(
    "save",
    [
        str,
        "```\n{}\n```\n".format,
        lambda text: text.replace(" ", "\xa0"),
        lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-16")),
    ],
)
def test_pools(read, content, save):
    cluster = read(save(content))
    assert cluster.topology == ("rack",)
    assert nodes_of(cluster) == [
        gs.Node(f"a-{i}", {"gpu": 8, "cpu": 1.5}, labels={"zone": "no", "rack": f"a-rack{i // 2}"})
        for i in range(3)
    ]


@pytest.mark.parametrize(
    "content",
    [
        "sn,cpu_milli,memory_mib,gpu,model\na,1500,2048,0,\nb,8000,1024,2,T4\n",
        "Export: our nodes\n\nHost Name;CPUs;Memory (GiB);GPUs;GPU type\na;1,5;2;0;\n;;;;\nb;8;1;2;T4\n",
        "name\tcpu\tmemory\tgpu\tmodel\na\t1500m\t2Gi\t\t\nb\t8\t1024 MiB\t2\tT4\n",
    ],
)
def test_tables(read, content):
    assert nodes_of(read(content)) == [
        gs.Node("a", {"cpu": 1.5, "memory": "2Gi"}),
        gs.Node("b", {"cpu": 8, "memory": "1Gi", "gpu": 2}, labels={"model": "T4"}),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "machine,gpu_type,cap_cpu,cap_mem_gib,cap_gpu\na-0,T4,4,2,8\na-1,T4,4,2,8\n",
        "Pool,Nodes,Number of GPUs,CPUs per node,Memory per node (GiB),Model\na,2,8,4,2,T4\n",
        "nodes,gpu_capacity_num,cpu_num,ram,model\na-[0-1],8,4,2 gib,T4\n",
        "$ kubectl get nodes\nNAME  CPU  MEM  GPU  MODEL\na-0   4    2Gi  8    T4\na-1   4    2Gi  8    T4\n",
        "nodes:\n- {name: a, count: 2, gpus_per_node: 8, cpus: 4, memory: 2 GiB, gpu_type: T4}",
        "cluster:\n  pools:\n  - {name: a, count: 2, resources: {GPUs: 8, CPU: 4, memory_mib: 2048}, model: T4}",
        "description: ours\nnodeGroups:\n- {prefix: a, count: 2, capacity: {gpu: 8, cpu: 4, memory: 2Gi}, model: T4}",
        "pools:\n- {nodes: 'a-[0-1]', allocatable: {gpu: 8, cpu: 4, memory: 2Gi}, model: T4}",
        '{"nodes": ["a-0", "a-1"], "gpu": 8, "cpu": 4, "memory": "2Gi", "model": "T4"}',
        'name = "a"\nnodes = 2\ngpus = 8\ncpu = 4\nmemory = "2Gi"\nmodel = "T4"\ncordoned = false',
        "".join(f'{{"name":"a-{i}","gpu":8,"cpu":4,"memory":"2Gi","model":"T4"}}\n' for i in range(2)),
    ],
)
def test_other_spellings(read, content):
    resources = {"cpu": 4, "memory": "2Gi", "gpu": 8}
    assert nodes_of(read(content)) == [gs.Node(f"a-{i}", resources, labels={"model": "T4"}) for i in range(2)]


@pytest.mark.parametrize(
    "content",
    [
        "nodes = 8\nnodes_per_rack = 2\nblock_size = 4",
        "rackSize: 2\nnodes_per_block: 4\npools:\n- count: 8",
        "pools:\n- {count: 8, rack_size: 2, block_size: 4}",
    ],
)
def test_a_domains_width_as_a_key(read, content):
    cluster = read(content)
    assert cluster.topology == ("block", "rack")
    assert nodes_of(cluster) == nodes_of(read("count = 8\ntopology = {block = 4, rack = 2}"))


def test_what_sinfo_and_kubectl_print(read):
    cluster = read("NODELIST NODES GRES STATE\na 1 gpu:t4:2(S:0) idle\nb,c 2 (null) drain\n")
    assert cluster.names(cluster.nodes) == ["a", "b", "c"]
    assert (cluster.available("gpu").tolist(), cluster.node("a").labels["model"]) == ([2, 0, 0], "t4")
    assert read("NAME GPU\na <none>\nb 8\n").available("gpu").tolist() == [0, 8]


def test_a_total_is_not_what_each_node_has(read):
    cluster = read("name,count,total_gpus,gpus_per_node\na,2,16,8\n")
    assert cluster.available("gpu").tolist() == [8, 8]
    assert "columns that are read as labels: 1 (total_gpus)" in cluster.notes


@pytest.mark.parametrize("content", ["name,memory\na,512\n", "pools:\n- {name: a, memory: 512}"])
def test_memory_without_a_unit_is_noted(read, content):
    assert any("read as bytes" in note for note in read(content).notes)


def test_empty_amounts_are_noted(read):
    assert "rows with no value for cpu, whose nodes have none: 1 (b)" in read("name,cpu\na,1\nb,n/a\n").notes


def test_a_comment_above_json(read):
    assert len(read('// Ours\n{"pools": [{"count": 2}]}')) == 2


def test_a_whole_pool_is_cordoned(read):
    assert read("pools:\n- {count: 2, cordoned: true}").explain(gs.Gang(1)).causes == {"cordoned": 2}


def test_a_table_of_groups(read):
    cluster = read("name,count,gpu,rack,state\na,2,8,01,idle\nb[1-2],,4,02,drain\nc,,4,02,down\n")
    assert cluster.names(cluster.nodes) == ["a-0", "a-1", "b1", "b2", "c"]
    assert (cluster.topology, cluster.node(0).labels["rack"]) == (("rack",), "01")
    assert cluster.explain(gs.Gang(1)).causes == {"cordoned": 2, "failed": 1, "fits": 2}


@pytest.mark.parametrize("content", [SCONTROL, SCONTROL.replace("\n   ", " ")])
def test_scontrol(read, content):
    cluster = read(content)
    labels = dict.fromkeys(["feature/ib", "partition/main", "partition/long"], "true")
    labels |= {"model": "a100", "arch": "x86_64"}
    assert cluster.node(0) == gs.Node("g1", {"cpu": 8, "memory": "2Gi", "gpu": 4}, labels=labels)
    left = {resource: cluster.available(resource).tolist() for resource in cluster.resources}
    assert left == {"cpu": [6, 8], "memory": [3 * 2**29, 2**31], "gpu": [3, 2]}
    assert cluster.names(cluster.free) == ["g2"]


@pytest.mark.parametrize(
    ("health", "states"),
    [
        ("ready", "IDLE IDLE+CLOUD+POWERED_DOWN idle~ MIXED+PLANNED"),
        ("cordoned", "IDLE+DRAIN MIXED+RESERVED MAINT IDLE+NOVEL"),
        ("failed", "DOWN IDLE* DOWN*+DRAIN IDLE+NOT_RESPONDING FUTURE"),
    ],
)
def test_slurm_states(read, health, states):
    cluster = read(
        "\n".join(f"NodeName=n{i} CPUTot=1 State={state}" for i, state in enumerate(states.split()))
    )
    assert cluster.health[health] == cluster.nodes


def test_topology_alone_and_in_either_order(read):
    alone = read(TOPOLOGY)
    assert alone.names(alone.place(gs.Gang(2, within="switch")).nodes) == ["g1", "g3"]
    both = read(TOPOLOGY, SCONTROL)
    assert nodes_of(both) == nodes_of(read(SCONTROL, TOPOLOGY))
    assert both.topology == alone.topology == ("spine", "switch")
    assert both.node("g2").labels == {"spine": "top", "switch": "s2"}
    assert "nodes left out, as only the topology file names them: 1 (g3)" in both.notes


def test_blocks_and_uneven_trees(read):
    assert read("BlockName=b1 Nodes=n[1-2]\nBlockSizes=2").node(1).labels == {"block": "b1"}
    cluster = read(TOPOLOGY + "SwitchName=s3 Nodes=x\nSwitchName=root Switches=top,s3")
    assert cluster.node("x").labels == {"core": "root", "spine": "s3", "switch": "s3"}


@pytest.mark.parametrize(("flag", "free"), [("true", 0), ("false", 2), ("a-1", 1)])
def test_cordoned_is_a_flag_or_names(read, flag, free):
    assert len(read(f"name: a\ncount: 2\ncordoned: {flag}").free) == free


def test_host_lists():
    assert expand("a[08-10,7],r[1-2]n[1-2]x b") == [
        "a08",
        "a09",
        "a10",
        "a7",
        "r1n1x",
        "r1n2x",
        "r2n1x",
        "r2n2x",
        "b",
    ]


ALIASES = "a0: &a0 [x,x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i},*a{i}]\n" for i in range(40))
REFUSALS = {
    "the file is empty": "\n# nothing\n",
    "this is not node pools": "Dear reader",
    "row 2: this is not valid JSON": '{"pools":\n[',
    "row 2: this is not valid YAML.*not tabs": "pools:\n\t- a",
    "this is not valid TOML": "pools = [",
    "the key 'count' is given twice": "pools:\n- {count: 1, count: 2}",
    "pool 1: unknown key 'lables'": "pools:\n- {count: 1, lables: {}}",
    "pool 1: count must be an integer": "pools:\n- count: many",
    "pool 1: count must be at least 0, not -1": "pools:\n- count: -1",
    "pool 1: count must be an integer, not '1.000'": "pools:\n- count: 1.000",
    "pool 1: labels must be a mapping, not": "pools:\n- {count: 1, labels: [a]}",
    "pool 1: gpu must be an amount": "pools:\n- {count: 1, gpu: {count: 8}}",
    "pool 1: a taint must be text": "pools:\n- {count: 1, taints: {team: a}}",
    "pool 1: the topology is given twice": "pools:\n- {count: 1, rack_size: 2, topology: {rack: 4}}",
    "pool 1: count must be at most 4194304": "pools:\n- count: 1000000000",
    "pool 2: the nodes are over the limit": "pools:\n- count: 1\n- count: 4194304",
    "the aliases are over the limit": ALIASES,
    "has no complete anchor": "pools: &a [*a]",
    "row 1: the nesting is over": "pools: " + "[" * 100_000,
    "0: the nesting is over": "[" * 100_000,
    "the nesting is over the limit": "b = 1\n" + "a." * 100_000 + "a = 1",
    "nesting is over the limit of 100": "a = " + "[" * 200 + "]" * 200,
    "row 1: the host list .* over the limit": "SwitchName=s Nodes=a[1-9999]b[1-9999]",
    "unmatched brackets": "SwitchName=s Nodes=a[1-2",
    "a rising range": "SwitchName=s Nodes=a[2-1]",
    "is below itself": "SwitchName=s Switches=t\nSwitchName=t Switches=s",
    "row 1: the switch 't' is not defined": "SwitchName=s Switches=t",
    "row 2: node 'b' lacks State": "NodeName=a CPUTot=1 State=IDLE\nNodeName=b CPUTot=1",
    "row 3: two nodes are named 'a'": "name,gpu\na,1\na,1",
    "row 2: 'gpu' must be 0 or more": "name,gpu\na,-1",
    "scontrol show node --json": '{"sinfo": [], "meta": {}}',
    "gpu is given twice": "pools:\n- {count: 1, gpus: 8, resources: {gpu: 4}}",
    "row 1: the switch or block has no name": "SwitchName= Nodes=a\nSwitchName=s Nodes=b",
    "a table of jobs": "name,gpu,submit\na,1,0",
    "there are no nodes": "name,gpu\n",
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_file_and_the_cause(read, cause):
    with pytest.raises(ValueError, match=cause) as error:
        read(REFUSALS[cause])
    assert "file0" in str(error.value)


@pytest.mark.parametrize(
    ("name", "nodes", "gpus"),
    [
        ("openb_node_list_all_node.csv", 1523, 6212),
        ("troubleshoot-nodes.json", 7, 1),
        ("mila-scontrol-show-node.txt", 5, 40),
        ("circe-topology.conf", 79, 0),
    ],
)
def test_samples(name, nodes, gpus):
    found = nodes_of(gs.read_cluster(sample(f"data/clusters/{name}")))
    assert len(found) == nodes
    assert sum(n for node in found for key, n in node.resources.items() if key.endswith("gpu")) == gpus
