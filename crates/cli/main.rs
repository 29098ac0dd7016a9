use hairyo_core::model::Model;
use hairyo_synth::*;
fn main(){
 let l=Lexicon::compile("/work/shared/data/train/lexicon".as_ref()).unwrap();
 std::fs::write("data/models/lexicon.bin",l.to_bytes().unwrap()).unwrap();
 let mut g=Generator::new(&l,Split::Train,1);
 for i in 0..5000 {println!("{}",serde_json::to_string(&g.document(i%12)).unwrap());}
}
