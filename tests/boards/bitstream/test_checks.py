"""What `build` checks after routing, on a design with each thing that nextpnr gets wrong."""

import json

import pytest

from footfall.boards.bitstream import builder, carries
from footfall.boards.bitstream.flows import flow_for
from footfall.boards.catalog import find_board
from footfall.events.errors import CheckFailedError

DESIGN = """
module top(input clk, input d, output reg q);
  reg [63:0] s;
  reg [31:0] product;
  reg [15:0] total;
  wire [15:0] operand = s[15:0] ^ s[47:32];
  always @(posedge clk) begin
    s <= {s, d};
    product <= operand * s[31:16] ^ s[63:32];
    total <= s[15:0] + s[31:16] + s[63];
    q <= ^product ^ ^total;
  end
endmodule
"""
PINS = {
    "icebreaker": "set_io clk 35\nset_io d 6\nset_io q 9\n",
    "tangnano20k": 'IO_LOC "clk" 4;\nIO_LOC "d" 70;\nIO_LOC "q" 69;\n',
}


def synthesised(name, folder):
    board = find_board(name)
    flow = flow_for(board.budget.family, board.platform())
    script = flow.script.replace("read_rtlil top.il", "read_verilog top.v")
    builder.synthesise({"top.v": DESIGN, "top.ys": script, flow.constraints: PINS[name]}, folder)
    return flow


def routed(flow, folder, name, clock_mhz):
    (place := folder / name).mkdir()
    builder._route(flow, folder, place, 1, clock_mhz)
    return place


def margins(place):
    """By nextpnr's timing, and with the paths that it leaves out."""
    return [
        builder._margin(t) for t in json.loads((place / "report.json").read_text())["fmax"].values()
    ]


def test_a_path_through_an_ice40_multiplier_is_timed(tmp_path):
    flow = synthesised("icebreaker", tmp_path)
    place = routed(flow, tmp_path, "fast", 48)
    own, whole = margins(place)
    assert own > 1 > whole > 0.6 and not (place / flow.bitstream).exists()


def test_a_gowin_carry_in_from_logic_is_mended_or_there_is_no_bitstream(tmp_path, monkeypatch):
    flow = synthesised("tangnano20k", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(carries, "mend", lambda routed: None)
        with pytest.raises(CheckFailedError, match="1 carry cells that can compute a wrong sum"):
            routed(flow, tmp_path, "unmended", 54)
    assert not (tmp_path / "unmended" / flow.bitstream).exists()

    place = routed(flow, tmp_path, "mended", 54)
    own, whole = margins(place)
    assert own > 2 * whole > 2 and (place / flow.bitstream).stat().st_size > 100_000

    # A sum's own cell with a wrong table is found too.
    design = json.loads((place / flow.routed).read_text())
    cells = design["modules"]["top"]["cells"].values()
    adder = next(cell for cell in cells if cell["type"] == "ALU" and cell["connections"].get("I1"))
    adder["parameters"]["RAW_ALU_LUT"] = f"{0x505A:032b}"
    (place / flow.routed).write_text(json.dumps(design))
    with pytest.raises(CheckFailedError, match="1 carry cells"):
        carries.check(tmp_path / "top.json", place / flow.routed)


def test_a_hold_violation_is_refused_unless_it_is_the_false_one(tmp_path):
    (log := tmp_path / "route.log").write_text("Info:   hold -0.12  0.25 Source weights.0.0.ADB6")
    builder._check_hold(log)
    log.write_text("Info:       hold  0.00 -0.06 Source queue.word_SB_DFF_Q_DFFLC.I0")
    with pytest.raises(CheckFailedError, match=r"reaches queue\.word_SB_DFF_Q_DFFLC\.I0 too late"):
        builder._check_hold(log)
