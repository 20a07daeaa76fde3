import numpy as np
import pandas as pd

from noisyml.readers import describe_dataset, read_dataset


def test_every_column_has_its_part(write):
    path = write(
        "id,who,use,text,size,day,kind,note,tags\n"
        "1,ann,y,hi,2.5,2024-01-01,u,-,a;b\n1,bo,y,hi,2.5,2024-01-01,u,-,a\n"
        "2,bo,y,ho,3.5,2024-01-02,v,-,\n3,bo,n,hu,1,2024-01-03,v,-,c\n4,bo,y,ha,1,2024-01-03,v,-,?\n"
    )
    data = read_dataset(
        path, id="id", annotator="who", where="use=y", text="text", features="size,day,kind", unknown="?"
    )
    assert describe_dataset(data, {"kind": "categories"}).split("\n  ") == [
        "Read 'data.csv' as csv: 3 rows with 4 votes by 2 annotators, 1 without tags, 2 unknown labels, 1 "
        "of 5 lines left out",
        "2 tags, by majority: 'a' 1, 'b' 0",
        "labels: 'tags'",
        "id: 'id'",
        "annotator: 'who'",
        "filter: 'use'",
        "text: 'text'",
        "numbers: 'size'",
        "dates and times: 'day'",
        "categories: 'kind'",
        "not used: 'note'",
    ]


def test_it_stays_short_and_plain(tmp_path):
    frame = pd.DataFrame(np.ones((3, 300)), columns=[f"\x1b[31m{'long' * 99}{at}" for at in range(300)])
    frame.assign(tags=[[f"t{at}" for at in range(3000)], ["t7"], ["t7", "t8"]]).to_parquet(
        tmp_path / "wide.parquet"
    )
    text = describe_dataset(read_dataset(tmp_path / "wide.parquet"))
    assert "3,000 tags; most frequent: 't7' 3, 't8' 2" in text
    assert ("(300 columns)" in text, "\x1b" in text, len(text) < 1000) == (True, False, True)
