<View>
  <Style>
    .names { display: flex; gap: 12px; align-items: baseline; }
    .names > :first-child { flex: 0 0 290px; }
    .names .lsf-labels { margin: 0; max-height: 110px; overflow-y: auto; }
    .names .lsf-choices { margin: 0; }
    .stage { display: flex; flex-wrap: wrap; gap: 12px; margin-top: 8px; }
    .picture { flex: 5 1 560px; min-width: 0; }
    .turntable { flex: 1 1 260px; min-width: 0; }
  </Style>
  <View className="names">
    <Header size="5" style="margin: 0" value="$shape"/>
    <Choices name="verdict" toName="views">
      <Choice value="reject" hotkey="shift+x" html="Reject this shape"/>
    </Choices>
  </View>
  <View className="names">
    <Header size="5" style="margin: 4px 0; font-size: 14px" value="Rename the selected part, or outline one"/>
    <PolygonLabels name="parts" toName="views" value="$names" opacity="0.15" strokeWidth="3"/>
  </View>
  <View className="names">
    <Header size="5" style="margin: 4px 0; font-size: 14px" value="Add a part with one Ctrl-click (⌘ on a Mac)"/>
    <KeyPointLabels name="add" toName="views" value="$names" strokeWidth="5"/>
  </View>
  <View className="stage">
    <View className="picture">
      <Image name="views" value="$views" maxHeight="calc(100vh - 280px)"/>
    </View>
    <View className="turntable">
      <Pdf name="turntable" value="$turntable"/>
    </View>
  </View>
</View>
